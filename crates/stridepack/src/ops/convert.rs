//! Packing into, and unpacking from, another machine's representation.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;

use super::stream::{Checked, Items};
use crate::backend::{Job, Program, Route};
use crate::committed::Committed;
use crate::element::{Architecture, Leaf, Rule};
use crate::error::{Error, Result};
use crate::memory::{Region, Source, Target};

/// A committed type whose packed stream is in another [`Architecture`]'s representation.
///
/// Bytes are swapped as they move. An integer that does not fit its narrower form is an error, with nothing
/// written; a `long_double` is rounded to the nearest.
///
/// ```
/// let long = stridepack::Datatype::parse("long")?.commit()?.external32()?;
/// let mut packed = [0_u8; 4];
/// long.pack(1, &[-2_i64], &mut packed)?;
/// assert_eq!(packed, [0xff, 0xff, 0xff, 0xfe]);
/// assert!(long.pack(1, &[1_i64 << 40], &mut packed).is_err());
/// # Ok::<(), stridepack::Error>(())
/// ```
#[derive(Clone)]
pub struct Converter {
    committed: Committed,
    program: Arc<Program>,
}

impl Committed {
    /// The converter for MPI's portable representation. It is made once.
    pub fn external32(&self) -> Result<Converter> {
        let make = || self.converter(Architecture::EXTERNAL32).map(|converter| Box::new(converter.program));
        Ok(Converter {
            committed: self.clone(),
            program: self.later().external32.get_or_try_init(make)?.clone(),
        })
    }

    /// A converter for the streams that a peer packs and unpacks natively. Keep it: each has its own kernels.
    pub fn converter(&self, peer: Architecture) -> Result<Converter> {
        peer.validate()?;
        if peer.long_double.size() > Architecture::NATIVE.long_double.size() {
            // The stream can be up to twice as long.
            self.packed_size(2)?;
        }
        Ok(Converter { committed: self.clone(), program: Arc::new(self.program(Rule::Convert(peer))) })
    }
}

impl Converter {
    /// The bytes that `count` items pack to.
    pub fn packed_size(&self, count: usize) -> Result<usize> {
        self.program.packed_size(count)
    }

    /// The last place, at or before `offset`, at which a range of the stream may start or end.
    pub fn boundary_before(&self, offset: usize) -> usize {
        self.program.element_start(offset)
    }

    /// As [`Committed::pack`].
    pub fn pack<'a>(
        &self,
        count: usize,
        memory: impl Into<Source<'a>>,
        packed: impl Into<Target<'a>>,
    ) -> Result<usize> {
        self.whole(Route::Pack, count, memory.into().region, packed.into().region)
    }

    /// As [`Committed::unpack`].
    pub fn unpack<'a>(
        &self,
        count: usize,
        packed: impl Into<Source<'a>>,
        memory: impl Into<Target<'a>>,
    ) -> Result<usize> {
        self.whole(Route::Unpack, count, memory.into().region, packed.into().region)
    }

    /// As [`Committed::pack_range`], for a range that starts and ends between numbers.
    pub fn pack_range<'a>(
        &self,
        count: usize,
        memory: impl Into<Source<'a>>,
        offset: usize,
        packed: impl Into<Target<'a>>,
    ) -> Result<()> {
        self.finish(self.items(count, memory.into().region).range(
            Route::Pack,
            offset,
            packed.into().region,
        )?)
        .map(drop)
    }

    /// As [`Committed::unpack_range`], for a range that starts and ends between numbers.
    pub fn unpack_range<'a>(
        &self,
        count: usize,
        offset: usize,
        packed: impl Into<Source<'a>>,
        memory: impl Into<Target<'a>>,
    ) -> Result<()> {
        self.finish(self.items(count, memory.into().region).range(
            Route::Unpack,
            offset,
            packed.into().region,
        )?)
        .map(drop)
    }

    #[inline(always)]
    fn whole(&self, route: Route, count: usize, memory: Region, packed: Region) -> Result<usize> {
        let items = self.items(count, memory);
        if self.program.conversions.is_empty()
            && let Some(len) = items.run_if_warm(route, packed)
        {
            return Ok(len);
        }
        self.finish(items.whole(route, packed)?)
    }

    #[inline(always)]
    fn items(&self, count: usize, memory: Region) -> Items<'_> {
        Items { committed: &self.committed, program: &self.program, count, memory }
    }

    fn finish(&self, call: Checked) -> Result<usize> {
        self.check_values(&call.job)?;
        Ok(call.run())
    }

    /// Reads every integer that is about to be narrowed, so that one that does not fit stops the call before it
    /// has written anything.
    fn check_values(&self, job: &Job) -> Result<()> {
        let Program { plan, extent, .. } = &*self.program;
        let narrowing = |leaf: Leaf| match job.route.leaf(leaf) {
            Leaf::Convert { from, to } if from.narrows_to(to) => Some((from, to)),
            _ => None,
        };
        let may_narrow = self.program.conversions.iter().any(|&leaf| narrowing(leaf).is_some());
        let Some(root) = plan.root.filter(|_| may_narrow && !job.window.is_empty()) else { return Ok(()) };
        let mut done = 0;
        let outcome = plan.each_run_of_trips(
            job.count as u64,
            *extent,
            root.node,
            root.offset,
            job.window.start as u64,
            &mut |displacement, len, leaf| {
                if let Some((from, to)) = narrowing(leaf) {
                    // SAFETY: the run is one number of the checked call, on the side that it reads.
                    let bytes = unsafe {
                        std::slice::from_raw_parts(
                            job.route.advance(job.ends, displacement, done).from,
                            from.size.into(),
                        )
                    };
                    if !from.fits(bytes, to) {
                        return Break(Err(Error::DoesNotFit { displacement, size: to.size.into() }));
                    }
                }
                done += len;
                if done >= job.window.len() as u64 { Break(Ok(())) } else { Continue(()) }
            },
        );
        outcome.break_value().unwrap_or(Ok(()))
    }
}

impl std::fmt::Debug for Converter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Converter").field(self.committed.datatype()).finish()
    }
}
