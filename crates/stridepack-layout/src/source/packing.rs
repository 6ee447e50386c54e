//! Decides whether a source's DWARF determines each record's alignment, so that it need not be compiled again with
//! probes.
//!
//! It does on x86-64 if nothing is packed, since DWARF shows everything else that affects alignment there. On other
//! targets an unnamed bit-field, which DWARF omits, may raise a record's alignment.

use crate::dwarf::{Binary, Knowledge, PROBE, TypeFilter};
use crate::model::Machine;
use crate::name::is_word;

/// A test struct whose layout changes under any compiler flag that affects packing, bit-fields or byte order.
pub fn sample() -> String {
    format!("struct {PROBE}sample {{ char {PROBE}a : 1; int {PROBE}b : 1; long double {PROBE}c; }};")
}

/// Whether the [`sample`] in this binary has x86-64's default layout, which shows that no flag has changed the rules.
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
