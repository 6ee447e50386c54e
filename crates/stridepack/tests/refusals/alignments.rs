use stridepack::AnnotatedPtr;

pub fn calls(pointer: AnnotatedPtr<f32, 64>) {
    let _ = pointer.offset_by::<4, 32>(); //~~ that alignment does not hold there
    let _ = AnnotatedPtr::<f32, 48>::new(pointer.get()); //~~ an alignment is a power of two
}
