//! Identifies the MPI implementation from its version string. That does not determine the ABI, since an ABI translator
//! returns the string of the MPI beneath it.

use std::ffi::CStr;

use crate::abi::{Abi, LONGEST_VERSION, MPICH, OPEN_MPI};
use crate::arguments::address_of;
use crate::functions::Inquiries;

/// The implementation that moves the messages, whichever ABI it offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    OpenMpi,
    /// MPICH 4 and later.
    Mpich,
    /// MVAPICH 4 and later, which are built on MPICH 4.
    Mvapich,
    /// MPICH 3.4, and the Cray MPICH and MVAPICH that are built on it or on an earlier one.
    OlderMpich,
    /// Built on MPICH too, with its own shared memory.
    Intel,
    Other,
}

impl Family {
    pub fn is_built_on_mpich(self) -> bool {
        matches!(self, Self::Mpich | Self::Mvapich | Self::OlderMpich | Self::Intel)
    }

    /// The family's native ABI, as opposed to the standard one.
    pub fn own_abi(self) -> Option<&'static Abi> {
        match self {
            Self::OpenMpi => Some(&OPEN_MPI),
            Self::Other => None,
            _ => Some(&MPICH),
        }
    }
}

pub struct Identity {
    pub name: String,
    pub family: Family,
    /// The first two numbers of its version.
    pub release: (u32, u32),
}

impl Identity {
    pub fn ask(inquiries: &Inquiries) -> Self {
        let mut text = vec![0u8; LONGEST_VERSION + 1];
        // SAFETY: `text` is longer than `MPI_MAX_LIBRARY_VERSION_STRING` in every ABI, which `probe.rs` checks.
        unsafe { (inquiries.library_version)(address_of(&mut text[..]), &mut 0) };
        Self::of(&CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy())
    }

    fn of(text: &str) -> Self {
        let headline = text.split(['\n', ',']).next().unwrap_or_default();
        let is_filler =
            |word: &&str| word.trim_end_matches(':').eq_ignore_ascii_case("version") || *word == ":";
        let words: Vec<_> = headline.split_whitespace().filter(|word| !is_filler(word)).collect();
        let words = words.strip_prefix(&["MPI"]).unwrap_or(&words);
        let release = |word: &str| {
            let mut numbers =
                word.split(|each: char| !each.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
            (numbers.next().unwrap_or(0u32), numbers.next().unwrap_or(0))
        };
        let family = match words {
            ["Open", "MPI", version, ..] if (4..=6).contains(&release(version).0) => Family::OpenMpi,
            ["MPICH", version, ..] if (4..=5).contains(&release(version).0) => Family::Mpich,
            ["MVAPICH", version, ..] if (4..=5).contains(&release(version).0) => Family::Mvapich,
            ["MPICH", version, ..] if release(version) == (3, 4) => Family::OlderMpich,
            ["MVAPICH" | "MVAPICH2", version, ..] if ((2, 3)..(4, 0)).contains(&release(version)) => {
                Family::OlderMpich
            }
            ["CRAY", "MPICH", version, ..] if (8..=9).contains(&release(version).0) => Family::OlderMpich,
            ["Intel(R)", "MPI", "Library", version, ..] if release(version).0 >= 2019 => Family::Intel,
            _ => Family::Other,
        };
        let release =
            words.iter().map(|word| release(word)).find(|&(major, _)| major > 0).unwrap_or_default();
        Self { name: words.join(" "), family, release }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_known_releases_have_a_family() {
        for (text, family) in [
            ("Open MPI v4.1.4, package: Debian OpenMPI", Family::OpenMpi),
            ("Open MPI v6.1.0a1, package: Open MPI", Family::OpenMpi),
            ("MPICH Version:\t4.0.2\nMPICH Release date:", Family::Mpich),
            ("MPICH Version:      5.0.2\n", Family::Mpich),
            ("MVAPICH Version:      4.1\n", Family::Mvapich),
            ("MPICH Version:\t3.4.3\n", Family::OlderMpich),
            ("MVAPICH2 Version      :\t2.3.7\n", Family::OlderMpich),
            ("MPI VERSION    : CRAY MPICH version 8.1.28.29 (ANL base 3.4a2)\n", Family::OlderMpich),
            ("Intel(R) MPI Library 2021.17 for Linux* OS\n", Family::Intel),
            ("Open MPI v3.1.6,", Family::Other),
            ("Open MPI v40.0", Family::Other),
            ("MPICH Version:\t3.3.2\n", Family::Other),
            ("Intel(R) MPI Library 2018 Update 4 for Linux* OS", Family::Other),
            ("", Family::Other),
        ] {
            assert_eq!(Identity::of(text).family, family, "{text}");
        }
    }

    #[test]
    fn the_name_is_the_first_line_without_its_filler() {
        assert_eq!(Identity::of("MPICH Version:\t4.0.2\nMPICH Release date:").name, "MPICH 4.0.2");
        assert_eq!(Identity::of("MPI VERSION    : CRAY MPICH version 8.1.28\n").name, "CRAY MPICH 8.1.28");
    }
}
