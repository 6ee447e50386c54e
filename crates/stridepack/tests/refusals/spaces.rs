use stridepack::{AnnotatedPtr, AnnotatedSlice, Committed, Device, Pinned};

pub fn calls(device: AnnotatedSlice<f32, 64, Device>, pinned: AnnotatedSlice<f32, 64, Pinned>, committed: Committed) {
    let _ = (pinned[0], device.offset(1).len());
    let _ = device[0]; //~ cannot index
    for _ in device {} //~ is not an iterator
    let _ = committed.pack_to_vec(1, device); //~ host code cannot touch `Device` memory
    let _ = unsafe { device.start().read(0) }; //~ trait bounds were not satisfied
    let _: AnnotatedPtr<f32, 64, Pinned> = pinned.start().offset(1); //~ mismatched types
    let _ = stridepack::Pool::<(), 48>::new(0); //~ is not an alignment
}
