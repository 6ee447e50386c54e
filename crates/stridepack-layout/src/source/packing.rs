//! Decides whether a source's DWARF tells each record's alignment, so that it need not be compiled again with probes.
//!
//! It does on x86-64 if nothing is packed, since DWARF shows all else that moves an alignment there. Elsewhere an unnamed
//! bit-field, which DWARF leaves out, may raise one.

use crate::dwarf::{Binary, Knowledge, PROBE, TypeFilter};
use crate::model::Machine;
use crate::name::is_word;

/// A record that any flag which packs, or changes bit-fields or byte order, lays out in another way.
pub fn sample() -> String {
    format!("struct {PROBE}sample {{ char {PROBE}a : 1; int {PROBE}b : 1; long double {PROBE}c; }};")
}

/// For a binary that has the [`sample`].
pub fn has_usual_rules(binary: &Binary) -> bool {
    let is_sample = |name: &[u8]| name.strip_prefix(PROBE.as_bytes()) == Some(b"sample");
    let found = binary.layouts("", TypeFilter::Named(&is_sample), Knowledge::Nothing).unwrap_or_default();
    found.first().is_some_and(|sample| {
        let starts = sample.ty.members().iter().map(|member| member.start);
        sample.target.machine == Machine::X86_64
            && starts.eq([0, 1, 128])
            && !sample.ty.holds.reversed_numbers
    })
}

/// Whether preprocessed source has an attribute or a pragma whose effect DWARF may not show.
pub fn may_hide_alignment(text: &str, is_gcc: bool) -> bool {
    let mut is_in_stddef = false;
    text.lines().any(|line| {
        let words = || line.split(|letter| !is_word(letter)).map(|word| word.trim_matches('_'));
        if line.starts_with("# ") {
            is_in_stddef = line.contains("/__stddef_max_align_t.h\"");
            false
        } else if line.trim_start().starts_with('#') {
            words().any(|word| {
                matches!(word, "pack" | "align" | "ms_struct" | "scalar_storage_order" | "module")
            })
        } else {
            words().any(|word| match word {
                "packed" | "ms_struct" | "scalar_storage_order" | "BitInt" | "ExtInt" => true,
                // GCC states the alignment that results. Clang may not, except for `max_align_t`.
                "aligned" | "alignas" | "Alignas" => !is_gcc && !is_in_stddef,
                _ => false,
            })
        }
    })
}
