//! Alignment as a type, so that the compiler does the padding.

/// An alignment of `BYTES`. It is an [`Alignment`] for each power of two up to 2 MiB.
#[derive(Clone, Copy, Debug)]
pub struct Align<const BYTES: usize>;

/// Implemented by each [`Align`] whose `BYTES` is a supported alignment.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an alignment",
    label = "use a power of two up to 2 MiB"
)]
pub trait Alignment: sealed::Sealed {}

pub(crate) mod sealed {
    pub trait Sealed {
        /// A zero-sized type with this alignment.
        type Unit: Copy + Send + Sync + 'static;
    }
}

/// A field of this type aligns the struct that holds it, and pads it to a multiple of `BYTES`.
pub(crate) type Unit<const BYTES: usize> = <Align<BYTES> as sealed::Sealed>::Unit;

macro_rules! alignments {
    ($($bytes:literal)*) => {$(
        const _: () = {
            #[derive(Clone, Copy)]
            #[repr(align($bytes))]
            pub struct Aligned;

            impl sealed::Sealed for Align<$bytes> {
                type Unit = Aligned;
            }

            impl Alignment for Align<$bytes> {}
        };
    )*};
}

alignments!(1 2 4 8 16 32 64 128 256 512 1024 2048 4096 8192 16384 32768 65536 131072 262144 524288 1048576 2097152);
