//! Integer handles, for Fortran. Both directions take constant time, and reading takes no lock.

use std::ffi::c_int;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use engine::Predefined;
use engine::internal::ForkSafeMutex;
use once_cell::race::OnceBox;

use crate::arguments::out;
use crate::handle::{FIRST_POINTER, spk_type};
use crate::status::{Failure, Outcome, SPK_ERR_LIMIT, guard};

const CHUNK: usize = 16 << 10;
const CHUNKS: usize = 1024;

static SLOTS: [OnceBox<Vec<AtomicPtr<spk_type>>>; CHUNKS] = [const { OnceBox::new() }; CHUNKS];

struct SlotAllocator {
    /// No slot from this index on has ever been used.
    high_water: usize,
    free: Vec<usize>,
}

static ALLOCATOR: ForkSafeMutex<SlotAllocator> =
    ForkSafeMutex::new(SlotAllocator { high_water: 0, free: Vec::new() });

fn slot(index: usize) -> Option<&'static AtomicPtr<spk_type>> {
    Some(&SLOTS.get(index / CHUNK)?.get()?[index % CHUNK])
}

#[cold]
fn assign(object: &spk_type, pointer: *const spk_type) -> Outcome<i32> {
    let SlotAllocator { high_water, free } = &mut *ALLOCATOR.lock();
    if let assigned @ 1.. = object.fortran.load(Acquire) {
        return Ok(assigned);
    }
    let index = free.pop().unwrap_or(*high_water);
    let Some(chunk) = SLOTS.get(index / CHUNK) else {
        return Err(Failure::new(
            SPK_ERR_LIMIT,
            &format!("{index} types have integer handles, which is the limit; free some"),
        ));
    };
    *high_water = (index + 1).max(*high_water);
    let slots = chunk.get_or_init(|| Box::new((0..CHUNK).map(|_| AtomicPtr::default()).collect()));
    slots[index % CHUNK].store(pointer.cast_mut(), Release);
    object.fortran.store((FIRST_POINTER + index) as i32, Release);
    Ok((FIRST_POINTER + index) as i32)
}

pub(crate) fn release(object: &spk_type) {
    if let Some(index) = (object.fortran.load(Acquire) as usize).checked_sub(FIRST_POINTER) {
        slot(index).inspect(|slot| slot.store(std::ptr::null_mut(), Release));
        ALLOCATOR.lock().free.push(index);
    }
}

/// A type's integer handle, valid until the type is freed. A predefined type's is the value of its constant.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_c2f(r#type: *const spk_type, handle: *mut i32) -> c_int {
    // SAFETY: the C caller passes a live type, and outputs that are null or writable.
    guard(|| unsafe {
        let place = out(handle, "handle")?;
        if Predefined::from_handle(r#type.addr()).is_some() {
            place.write(r#type.addr() as i32);
            return Ok(());
        }
        let object = spk_type::resolve(r#type)?;
        place.write(match object.fortran.load(Acquire) {
            0 => assign(object, r#type)?,
            assigned => assigned,
        });
        Ok(())
    })
}

/// The type with an integer handle, or null if there is none. No reference is added.
#[unsafe(no_mangle)]
pub extern "C" fn spk_type_f2c(handle: i32) -> *mut spk_type {
    let found = match (handle as usize).checked_sub(FIRST_POINTER) {
        Some(index) => slot(index).map(|slot| slot.load(Acquire)),
        None => Predefined::from_handle(handle as usize).map(spk_type::constant),
    };
    found.unwrap_or_default()
}
