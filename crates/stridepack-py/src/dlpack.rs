//! Reads a DLPack capsule. The structs and constants are those of `dlpack.h`, version 1.

use std::ffi::c_void;

use pyo3::ffi;
use pyo3::prelude::*;
use stridepack::internal::Lengths;

use crate::element::BFLOAT;
use crate::error::Error;

#[repr(C)]
struct Tensor {
    data: usize,
    device: [i32; 2],
    ndim: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// In elements. Null for an array in C order.
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
struct VersionedTensor {
    version: [u32; 2],
    owner: [*mut c_void; 2],
    flags: u64,
    tensor: Tensor,
}

const READ_ONLY: u64 = 1;

const CPU: i32 = 1;
const CUDA: i32 = 2;
const PINNED: i32 = 3;
const MANAGED: i32 = 13;

/// The array that a DLPack capsule describes.
pub struct Export {
    pub address: usize,
    pub device: [i32; 2],
    /// NumPy's `kind` code. An element is `lanes` such numbers, each of `lane_size` bytes.
    pub kind: u8,
    pub lane_size: usize,
    pub lanes: usize,
    pub shape: Lengths,
    /// In bytes.
    pub strides: Lengths,
    /// `None` for the older capsule, which has no flags.
    pub is_writable: Option<bool>,
}

/// The GPU's number for a DLPack device type and id, or `None` for host memory.
#[pyfunction]
pub fn gpu_number(kind: i32, number: i32) -> PyResult<Option<u32>> {
    match kind {
        CPU | PINNED => Ok(None),
        CUDA | MANAGED => Ok(Some(number.try_into()?)),
        _ => Err(Error::new_err("the array is on a device that is not CUDA's; copy it to the host")),
    }
}

/// Reads a capsule without consuming it, so the capsule keeps the memory alive until it is destroyed.
pub fn read(capsule: &Bound<PyAny>) -> PyResult<Export> {
    let capsule_ptr = capsule.as_ptr();
    // SAFETY: the thread is attached, and a capsule of either name holds that struct.
    let (tensor, is_writable) = unsafe {
        if ffi::PyCapsule_IsValid(capsule_ptr, c"dltensor_versioned".as_ptr()) != 0 {
            let versioned = ffi::PyCapsule_GetPointer(capsule_ptr, c"dltensor_versioned".as_ptr())
                .cast::<VersionedTensor>();
            if let [major @ (0 | 2..), _] = (*versioned).version {
                return Err(Error::new_err(format!(
                    "the array uses version {major} of DLPack; upgrade stridepack"
                )));
            }
            (&(*versioned).tensor, Some((*versioned).flags & READ_ONLY == 0))
        } else {
            let tensor = ffi::PyCapsule_GetPointer(capsule_ptr, c"dltensor".as_ptr()).cast::<Tensor>();
            (tensor.as_ref().ok_or_else(|| PyErr::fetch(capsule.py()))?, None)
        }
    };
    if !tensor.bits.is_multiple_of(8) {
        return Err(Error::new_err(format!(
            "the array has elements of {} bits; view it as bytes",
            tensor.bits
        )));
    }
    let (rank, lane_size, lanes) =
        (tensor.ndim.try_into()?, usize::from(tensor.bits / 8), tensor.lanes.into());
    let list = |start: *const i64| match start.is_null() {
        true => &[],
        // SAFETY: a list that is given has an entry for each axis.
        false => unsafe { std::slice::from_raw_parts(start, rank) },
    };
    let shape = Lengths::from_slice(list(tensor.shape));
    if shape.iter().any(|&length| length < 0) {
        return Err(Error::new_err("the array has an axis of negative length"));
    }
    let stride = |axis: usize| {
        let dense = || shape[axis + 1..].iter().fold(1_i64, |product, &length| product.wrapping_mul(length));
        list(tensor.strides).get(axis).copied().unwrap_or_else(dense).wrapping_mul((lane_size * lanes) as i64)
    };
    let kind = match tensor.code {
        0 => b'i',
        1 => b'u',
        2 => b'f',
        4 => BFLOAT,
        5 => b'c',
        6 => b'b',
        _ => b'V',
    };
    let (address, strides) =
        (tensor.data.wrapping_add(tensor.byte_offset as usize), (0..shape.len()).map(stride).collect());
    Ok(Export { address, device: tensor.device, kind, lane_size, lanes, shape, strides, is_writable })
}
