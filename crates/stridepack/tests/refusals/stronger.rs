pub fn calls(pointer: stridepack::AnnotatedPtr<f32, 64>) {
    let _ = pointer.weaken::<128>(); //~~ that alignment does not hold there
}
