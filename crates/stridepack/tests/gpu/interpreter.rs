//! Checks that the interpreter reports faulty kernels.

use std::ffi::CString;

use stridepack::Device;

use crate::driver::{Gpu, MirroredBuffer, READ, STREAM, WRITE};
use crate::shapes::parsed;

#[test]
fn traffic_is_counted_by_warp() {
    let Some(gpu) = Gpu::mock() else { return };
    // The sectors of requests, of blocks and of the launch; then the cycles of shared memory, and the fewest.
    for (notation, expected) in [
        ("float32[1024, 8][:, 0]", [1024 + 128, 1024 + 128, 1024 + 128, 0, 0]),
        // Each warp's 128 bytes of the source touch five sectors, and a block's eight warps share all but one.
        ("float32[257][1:]", [40 + 32, 33 + 32, 33 + 32, 0, 0]),
        ("float32[64, 64].T", [1024, 1024, 1024, 256, 256]),
    ] {
        let (committed, rng) = (parsed(notation), &mut fastrand::Rng::with_seed(1));
        let size = committed.packed_size(1).unwrap();
        let [items, packed] = [0..committed.reach(1).unwrap().end, 0..size as i64]
            .map(|reach| MirroredBuffer::<Device>::new(reach, 0, rng));
        gpu.call(c"mock_begin_traffic", [1 << 32]);
        // SAFETY: both outlive the wait.
        unsafe { STREAM.pack(&committed, 1, items.source(), packed.target()) }
            .and_then(|()| STREAM.synchronize())
            .unwrap();
        let counts: [u64; 11] = gpu.ask(c"mock_end_traffic", [0; 2]);
        assert_eq!((counts[3], &counts[6..]), (2 * size as u64, &expected[..]), "{notation}");
    }
}

#[test]
fn a_faulty_kernel_is_caught() {
    let Some(gpu) = Gpu::mock() else { return };
    let (rows, columns) = ("vector(100, 1, 2, int32)", "hvector(40, 1, 4, vector(40, 1, 40, int32))");
    for (notation, right, wrong, fault) in [
        (rows, "ret", "ret", None),
        (rows, ", 8, %d", ", 6, %d", Some("misaligned")),
        (rows, ", 8, %d", ", 4, %d", Some("outside the map")),
        (rows, ", 4, %d", ", 0, %d", Some("written twice")),
        (columns, "bar.sync 0;", "", Some("not written before a barrier")),
    ] {
        let (committed, rng) = (parsed(notation), &mut fastrand::Rng::with_seed(1));
        let (text, size) = (committed.ptx(1).unwrap(), committed.packed_size(1).unwrap());
        assert!(text.contains(right), "{text}");
        let [items, packed] = [committed.reach(1).unwrap(), 0..size as i64]
            .map(|reach| MirroredBuffer::<Device>::new(reach, 0, rng));
        items.permit_items(&gpu, &committed, 1, 0..size, READ);
        packed.permit(&gpu, 0..size as i64, WRITE);
        let text = CString::new(text.replace(right, wrong)).unwrap();
        let module: usize = gpu.ask(c"cuModuleLoadData", [text.as_ptr().expose_provenance(), 0]);
        let words = [0, items.buffer.as_ptr().addr(), packed.buffer.as_ptr().addr(), 0, size / 4];
        let arguments = [words.as_ptr().expose_provenance()];
        assert_eq!(
            gpu.call(
                c"cuLaunchKernel",
                [module, 1, 1, 1, 256, 1, 1, 0, 0, arguments.as_ptr().expose_provenance()]
            ),
            0
        );
        let found = STREAM.synchronize().err().map(|error| error.to_string());
        assert!(
            found.is_some() == fault.is_some()
                && found.as_deref().unwrap_or("").contains(fault.unwrap_or("")),
            "{found:?}"
        );
        gpu.call(c"cuModuleUnload", [module]);
    }
}
