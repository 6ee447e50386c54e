//! Rebuilds a datatype in an MPI library, with the same type map and bounds.
//!
//! This module decides which MPI constructors to call, in what order and with what arguments. The `mpi` feature and
//! the Python package each supply an [`MpiLibrary`] that only makes the calls.

use foldhash::HashMap;

use crate::datatype::{Combiner, Contents, Datatype, Distribution, Order};
use crate::element::{Class, Predefined};

/// One argument of an MPI constructor. Types, and the counts that a list implies, are left out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MpiArgument<'a> {
    /// A count, length, stride or bound.
    Integer(i64),
    /// A list of them.
    List(&'a [i64]),
    /// To be passed as `MPI_ORDER_C` or `MPI_ORDER_FORTRAN`.
    Order(Order),
    /// To be passed as `MPI_DISTRIBUTE_` constants.
    Distributions(Vec<Distribution>),
    /// A `darray`'s block sizes. A negative one is to be passed as `MPI_DISTRIBUTE_DFLT_DARG`.
    BlockSizes(&'a [i64]),
}

/// The calls of one MPI binding. It owns every handle that it constructs.
pub trait MpiLibrary {
    /// An `MPI_Datatype`.
    type Handle: Clone;
    /// A failed call.
    type Error;

    /// MPI's type for an element, or `None` if it has none. It must have one for `Byte`.
    fn predefined(&mut self, element: Predefined) -> Result<Option<Self::Handle>, Self::Error>;

    /// Calls a constructor. The arguments are in MPI's order.
    fn construct(
        &mut self,
        combiner: Combiner,
        arguments: &[MpiArgument],
        types: &[Self::Handle],
    ) -> Result<Self::Handle, Self::Error>;

    /// The lower bound and the extent, as `MPI_Type_get_extent` gives them.
    fn bounds(&mut self, handle: &Self::Handle) -> Result<(i64, i64), Self::Error>;
}

enum Task {
    /// Schedule whatever the type needs, unless it is built already.
    Visit(Datatype),
    /// Call the type's constructor. Its subtypes have been built.
    Construct(Datatype),
    /// Use the handle of `substitute`, which has been built, for `original`.
    Substitute { original: Datatype, substitute: Datatype },
}

/// Builds `root` from its innermost types outwards, without recursion. A shared subtype is built once.
///
/// MPI libraries differ in how they pad a type, so each level is resized where MPI's bounds are not ours.
pub fn build_mpi_datatype<L: MpiLibrary>(root: &Datatype, library: &mut L) -> Result<L::Handle, L::Error> {
    // Each entry keeps its type alive, so that no other type can take over its identity.
    let mut built = HashMap::<usize, (Datatype, L::Handle)>::default();
    let mut tasks = vec![Task::Visit(root.clone())];
    while let Some(task) = tasks.pop() {
        let handle_of = |datatype: &Datatype| built[&datatype.identity()].1.clone();
        let (mut handle, datatype) = match task {
            Task::Visit(datatype) if built.contains_key(&datatype.identity()) => continue,
            Task::Visit(datatype) => {
                let native = datatype.as_predefined().map(|element| library.predefined(element));
                let Some(handle) = native.transpose()?.flatten() else {
                    schedule(datatype, &mut tasks);
                    continue;
                };
                (handle, datatype)
            }
            Task::Construct(datatype) => {
                let contents = datatype.contents();
                let types: Vec<_> = contents.types.iter().map(handle_of).collect();
                (library.construct(contents.combiner, &arguments(&contents), &types)?, datatype)
            }
            Task::Substitute { original, substitute } => (handle_of(&substitute), original),
        };
        let (lb, extent) = (datatype.lb(), datatype.extent());
        if library.bounds(&handle)? != (lb, extent) {
            handle =
                library.construct(Combiner::Resized, &[lb, extent].map(MpiArgument::Integer), &[handle])?;
        }
        built.insert(datatype.identity(), (datatype, handle));
    }
    Ok(built[&root.identity()].1.clone())
}

/// Pushes the tasks that build a type which is not one of MPI's predefined ones. The last pushed runs first.
fn schedule(datatype: Datatype, tasks: &mut Vec<Task>) {
    let contents = datatype.contents();
    match datatype.as_predefined().map_or_else(|| with_byte_displacements(&contents), from_simpler_elements) {
        Some(substitute) => tasks.extend([
            Task::Substitute { original: datatype.clone(), substitute: substitute.clone() },
            Task::Visit(substitute),
        ]),
        None => {
            tasks.push(Task::Construct(datatype.clone()));
            tasks.extend(contents.types.iter().rev().cloned().map(Task::Visit));
        }
    }
}

/// A substitute for an element that MPI lacks: the two parts of a pair or a complex number, or else plain bytes.
fn from_simpler_elements(element: Predefined) -> Option<Datatype> {
    match (element.members(), element.class(), element.size()) {
        (Some([(first, _), (second, _)]), ..) if first == second => Datatype::contiguous(2, first).ok(),
        (Some([(first, _), (second, offset)]), ..) => {
            Datatype::structure([1, 1], [0, offset], [first, second]).ok()
        }
        (_, Class::Complex, 8) => Datatype::contiguous(2, Predefined::Float32).ok(),
        (_, Class::Complex, 16) => Datatype::contiguous(2, Predefined::Float64).ok(),
        (_, _, 1) => (element != Predefined::Byte).then(|| Predefined::Byte.into()),
        (_, _, size) => Datatype::contiguous(size as i64, Predefined::Byte).ok(),
    }
}

/// A substitute for a type whose strides or displacements, counted in items, overflow MPI's `int`. It counts them in
/// bytes, which MPI takes as `MPI_Aint`. `None` if the type needs no substitute, or has none.
fn with_byte_displacements(contents: &Contents) -> Option<Datatype> {
    use MpiArgument::{Integer, List};
    let [item] = contents.types else { return None };
    if contents.integers.iter().all(|&integer| i32::try_from(integer).is_ok()) {
        return None;
    }
    // Only the displacement of an empty block can wrap, and that has no effect.
    let bytes = |items: i64| items.wrapping_mul(item.extent());
    let all_bytes = |items: &[i64]| items.iter().copied().map(bytes).collect::<Vec<_>>();
    match (contents.combiner, &arguments(contents)[..]) {
        (Combiner::Vector, &[Integer(count), Integer(length), Integer(stride)]) => {
            Datatype::hvector(count, length, bytes(stride), item).ok()
        }
        (Combiner::Indexed, &[List(lengths), List(at)]) => {
            Datatype::hindexed(lengths, all_bytes(at), item).ok()
        }
        (Combiner::IndexedBlock, &[Integer(length), List(at)]) => {
            Datatype::hindexed_block(length, all_bytes(at), item).ok()
        }
        (Combiner::Subarray, &[List(sizes), List(subsizes), List(starts), MpiArgument::Order(order)]) => {
            let (mut inner, mut stride, mut offset) = (item.clone(), item.extent(), 0_i64);
            for step in 0..sizes.len() {
                let axis = if order == Order::C { sizes.len() - 1 - step } else { step };
                inner = Datatype::hvector(subsizes[axis], 1, stride, inner).ok()?;
                offset = offset.checked_add(starts[axis].checked_mul(stride)?)?;
                stride = stride.checked_mul(sizes[axis])?;
            }
            Datatype::structure([1], [offset], [inner]).ok()
        }
        _ => None,
    }
}

/// Splits the flat integers of [`Contents`] into the constructor's arguments.
fn arguments<'a>(contents: &'a Contents) -> Vec<MpiArgument<'a>> {
    use MpiArgument::{BlockSizes, Distributions, Integer, List};
    let order = |code: i64| MpiArgument::Order([Order::C, Order::Fortran][code as usize]);
    let distribution =
        |&code: &i64| [Distribution::Block, Distribution::Cyclic, Distribution::None][code as usize];
    match (contents.combiner, &contents.integers[..]) {
        (Combiner::Indexed | Combiner::Hindexed | Combiner::Struct, [_, lists @ ..]) => {
            split::<2>(lists).map(List).into()
        }
        (Combiner::IndexedBlock | Combiner::HindexedBlock, [_, length, at @ ..]) => {
            vec![Integer(*length), List(at)]
        }
        (Combiner::Subarray, [_, lists @ .., code]) => {
            split::<3>(lists).map(List).into_iter().chain([order(*code)]).collect()
        }
        (Combiner::Darray, [size, rank, _, lists @ .., code]) => {
            let [gsizes, kinds, dargs, psizes] = split(lists);
            let kinds = Distributions(kinds.iter().map(distribution).collect());
            vec![
                Integer(*size),
                Integer(*rank),
                List(gsizes),
                kinds,
                BlockSizes(dargs),
                List(psizes),
                order(*code),
            ]
        }
        (_, integers) => integers.iter().copied().map(Integer).collect(),
    }
}

/// Splits `entries` into `N` lists of equal length.
fn split<const N: usize>(entries: &[i64]) -> [&[i64]; N] {
    let len = entries.len() / N;
    std::array::from_fn(|list| &entries[list * len..][..len])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An MPI with only three elements, whose handles are the text of the calls that made them.
    #[derive(Default)]
    struct Recorder {
        calls: usize,
    }

    impl MpiLibrary for Recorder {
        type Handle = (String, Datatype);
        type Error = crate::Error;

        fn predefined(&mut self, element: Predefined) -> crate::Result<Option<Self::Handle>> {
            let has = matches!(element, Predefined::Byte | Predefined::Int | Predefined::Float32);
            Ok(has.then(|| (element.name().into(), element.into())))
        }

        fn construct(
            &mut self,
            combiner: Combiner,
            arguments: &[MpiArgument],
            types: &[Self::Handle],
        ) -> crate::Result<Self::Handle> {
            self.calls += 1;
            let mut integers = Vec::new();
            for argument in arguments {
                match argument {
                    MpiArgument::Integer(integer) => integers.push(*integer),
                    MpiArgument::List(list) => integers.extend(*list),
                    other => panic!("no test passes {other:?}"),
                }
            }
            let text = format!("{combiner:?}({integers:?}, {})", types[0].0);
            if let Some(MpiArgument::List(list)) = arguments.last() {
                integers.insert(0, list.len() as i64);
            }
            let types: Vec<_> = types.iter().map(|(_, datatype)| datatype.clone()).collect();
            Ok((text, Datatype::from_contents(combiner, &integers, &types)?))
        }

        fn bounds(&mut self, (_, datatype): &Self::Handle) -> crate::Result<(i64, i64)> {
            Ok((datatype.lb(), datatype.extent()))
        }
    }

    fn calls_for(notation: &str) -> String {
        build_mpi_datatype(&Datatype::parse(notation).unwrap(), &mut Recorder::default()).unwrap().0
    }

    #[test]
    fn an_element_that_mpi_lacks_is_built_from_simpler_ones() {
        assert_eq!(calls_for("two_int"), "Contiguous([2], int)");
        assert_eq!(calls_for("complex64"), "Contiguous([2], float32)");
        assert_eq!(calls_for("vector(2, 1, 3, float16)"), "Vector([2, 1, 3], Contiguous([2], byte))");
    }

    #[test]
    fn displacements_too_large_for_an_int_are_given_in_bytes() {
        assert_eq!(calls_for("vector(2, 1, 3000000000, int)"), "Hvector([2, 1, 12000000000], int)");
        assert_eq!(calls_for("indexed_block(1, [3000000000], int)"), "HindexedBlock([1, 12000000000], int)");
        assert_eq!(
            calls_for("subarray([3000000000, 4], [2, 3], [5, 1], c, int)"),
            "Resized([0, 48000000000], Struct([1, 84], Hvector([2, 1, 16], Hvector([3, 1, 4], int))))"
        );
    }

    #[test]
    fn the_deepest_type_is_built_on_a_small_stack_and_shared_subtypes_once() {
        let pair = |inner: Datatype, _| Datatype::structure([1, 0], [0, 0], [&inner, &inner]).unwrap();
        let (deepest, mut mpi) = ((0..256).fold(Predefined::Int.into(), pair), Recorder::default());
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(64 << 10);
            let built = thread.spawn_scoped(scope, || build_mpi_datatype(&deepest, &mut mpi)).unwrap().join();
            assert_eq!(built.unwrap().unwrap().1.size(), 4);
        });
        assert_eq!(mpi.calls, 256);
    }
}
