//! oneDNN's reorder, by its C interface.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

type Handle = *mut c_void;

// From `dnnl_types.h`.
const CPU: c_int = 1;
const IN_ORDER: u32 = 1;
const F32: c_int = 3;
const ARG_FROM: c_int = 1;
const ARG_TO: c_int = 17;

#[repr(C)]
struct Argument(c_int, Handle);

#[link(name = "dnnl")]
unsafe extern "C" {
    fn dnnl_engine_create(out: *mut Handle, kind: c_int, index: usize) -> c_int;
    fn dnnl_stream_create(out: *mut Handle, engine: Handle, flags: u32) -> c_int;
    fn dnnl_memory_desc_create_with_strides(
        out: *mut Handle,
        rank: c_int,
        lengths: *const i64,
        number: c_int,
        strides: *const i64,
    ) -> c_int;
    fn dnnl_memory_create(out: *mut Handle, layout: Handle, engine: Handle, data: *mut c_void) -> c_int;
    fn dnnl_memory_set_data_handle(memory: Handle, data: *mut c_void) -> c_int;
    fn dnnl_reorder_primitive_desc_create(
        out: *mut Handle,
        from: Handle,
        from_engine: Handle,
        to: Handle,
        to_engine: Handle,
        attributes: Handle,
    ) -> c_int;
    fn dnnl_primitive_create(out: *mut Handle, description: Handle) -> c_int;
    fn dnnl_primitive_execute(
        primitive: Handle,
        stream: Handle,
        count: c_int,
        arguments: *const Argument,
    ) -> c_int;
    fn dnnl_stream_wait(stream: Handle) -> c_int;
}

/// Its handles are never freed.
pub struct Reorder {
    primitive: Handle,
    stream: Handle,
    arguments: [Argument; 2],
    len: usize,
}

fn created(create: impl FnOnce(*mut Handle) -> c_int) -> Handle {
    let mut handle = null_mut();
    assert_eq!(create(&raw mut handle), 0, "oneDNN refuses the case");
    handle
}

impl Reorder {
    /// From a permuted dense array of floats, given by each axis's length and stride in bytes, to one in C order.
    pub fn new(axes: &[(i64, i64)]) -> Self {
        let (lengths, from): (Vec<_>, Vec<_>) =
            axes.iter().map(|&(length, stride)| (length, stride / 4)).unzip();
        let to: Vec<i64> = (1..=axes.len()).map(|next| lengths[next..].iter().product()).collect();
        // SAFETY: each list has an entry for each axis, and each handle is one that oneDNN has just made.
        unsafe {
            let engine = created(|out| dnnl_engine_create(out, CPU, 0));
            let [from, to] = [from, to].map(|strides| {
                created(|out| {
                    dnnl_memory_desc_create_with_strides(
                        out,
                        axes.len() as c_int,
                        lengths.as_ptr(),
                        F32,
                        strides.as_ptr(),
                    )
                })
            });
            let description =
                created(|out| dnnl_reorder_primitive_desc_create(out, from, engine, to, engine, null_mut()));
            Self {
                primitive: created(|out| dnnl_primitive_create(out, description)),
                stream: created(|out| dnnl_stream_create(out, engine, IN_ORDER)),
                arguments: [(ARG_FROM, from), (ARG_TO, to)].map(|(role, layout)| {
                    Argument(role, created(|out| dnnl_memory_create(out, layout, engine, null_mut())))
                }),
                len: lengths.iter().product::<i64>() as usize,
            }
        }
    }

    pub fn run(&self, from: &[f32], to: &mut [f32]) {
        assert!(from.len() == self.len && to.len() == self.len);
        // SAFETY: both arrays have every element, the source is only read, and the stream is waited for.
        let statuses = unsafe {
            [
                dnnl_memory_set_data_handle(self.arguments[0].1, from.as_ptr().cast_mut().cast()),
                dnnl_memory_set_data_handle(self.arguments[1].1, to.as_mut_ptr().cast()),
                dnnl_primitive_execute(self.primitive, self.stream, 2, self.arguments.as_ptr()),
                dnnl_stream_wait(self.stream),
            ]
        };
        assert_eq!(statuses, [0; 4]);
    }
}
