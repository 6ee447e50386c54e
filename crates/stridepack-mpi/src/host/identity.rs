//! Which MPI the process has, from the words in which it names itself.

use std::ffi::CStr;

use super::abi::{Abi, LONGEST_VERSION, MPICH, OPEN_MPI, STANDARD};
use super::functions::{AbiInquiry, Inquiries};
use crate::arguments::{SUCCESS, address_of};

/// Whose code moves the messages, whichever ABI it offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    OpenMpi,
    Mpich,
    Other,
}

pub struct Identity {
    pub name: String,
    pub family: Family,
    /// `None` for an MPI that we do not know.
    pub abi: Option<&'static Abi>,
}

impl Identity {
    pub fn ask(inquiries: &Inquiries) -> Self {
        let mut text = vec![0u8; LONGEST_VERSION + 1];
        // SAFETY: no MPI's text is longer.
        unsafe { (inquiries.library_version)(address_of(&mut text[..]), &mut 0) };
        // Under an implementation's own ABI the version is -1.
        let mut major = 0;
        let standard = AbiInquiry::find().is_some_and(|abi| (abi.version)(&mut major, &mut 0) == SUCCESS);
        let text = CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy();
        Self::of(&text, standard.then_some(major).filter(|&major| major > 0))
    }

    fn of(version: &str, standard_abi: Option<i32>) -> Self {
        let headline = version.split(['\n', ',']).next().unwrap_or_default();
        let name =
            headline.split_whitespace().filter(|word| *word != "Version:").collect::<Vec<_>>().join(" ");
        let (family, own_abi) = match name.split('.').next().unwrap_or_default() {
            "Open MPI v4" | "Open MPI v5" => (Family::OpenMpi, Some(&OPEN_MPI)),
            "MPICH 4" | "MPICH 5" => (Family::Mpich, Some(&MPICH)),
            _ => (Family::Other, None),
        };
        let abi = match standard_abi {
            None => own_abi,
            Some(1) => Some(&STANDARD),
            Some(_) => None,
        };
        Self { name, family, abi }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_known_versions_are_recognised() {
        let abi = |version, standard| Identity::of(version, standard).abi.map(|abi| abi.name);
        assert_eq!(abi("Open MPI v4.1.4, package: Debian OpenMPI", None), Some("Open MPI"));
        assert_eq!(abi("MPICH Version:\t4.0.2\nMPICH Release date:", None), Some("MPICH"));
        assert_eq!(abi("MPICH Version:      5.0.2\n", Some(1)), Some("standard"));
        assert_eq!(abi("Any MPI 1.0", Some(1)), Some("standard"));
        for unknown in
            ["Open MPI v3.1.6,", "Open MPI v40.0", "MPICH Version:\t3.4.3\n", "Intel(R) MPI Library", ""]
        {
            assert_eq!(abi(unknown, None), None, "{unknown}");
        }
        assert_eq!(abi("MPICH Version: 5.1.0\n", Some(2)), None);
    }
}
