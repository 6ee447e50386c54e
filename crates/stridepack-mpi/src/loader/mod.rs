//! Leads the program's MPI calls to us, by whatever route it finds the functions.
//!
//! We export no MPI function, since every caller would then find ours: even one that has its own serial stubs, or that
//! asks whether there is an MPI at all. Instead, once an MPI is loaded, its own symbol table is changed to give our
//! entry points. Every later lookup then finds us exactly where it would have found the host, be it by lazy binding,
//! `dlsym` or `RTLD_DEEPBIND`. The imports that were bound before are rewritten.

mod attach;
mod imports;
mod intercept;
mod patch;
#[cfg(all(target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod unwinder;

pub use self::attach::{SCALAPACK_MARKER, attach, is_any_wrapped, scalapack_path, sees_every_route};
pub use self::intercept::{Entry, Intercept};
