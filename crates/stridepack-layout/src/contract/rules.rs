//! The rules that a contract can set for a type.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use foldhash::HashSet;
use serde::Deserialize;

use super::comparisons::Accept;
use super::verdict::Verdict;
use crate::error::Result;
use crate::layout::{Layout, Provenance};
use crate::model::{Kind, Type};
use crate::show::{CacheLine, counted};
use crate::stack::with_large_stack;

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    size: Option<u64>,
    size_multiple_of: Option<NonZeroU64>,
    align: Option<NonZeroU64>,
    offset: BTreeMap<String, u64>,
    boundary: BTreeMap<String, NonZeroU64>,
    one_cache_line: Vec<Vec<String>>,
    no_holes: bool,
    no_padding: bool,
    pub same_across_builds: bool,
    pub accept: Option<Accept>,
    /// Patterns of the types to leave out.
    pub except: Vec<String>,
    /// For a pattern, whether a new type fails even where compatible changes are accepted.
    pub all_paired: bool,
}

impl Rules {
    /// Refuses rules that are misplaced or would check nothing, such as `same_across_builds` with one build.
    pub fn validate(&self, is_pattern: bool, has_snapshots: bool, builds: usize) -> Result<(), &'static str> {
        let only_options = Self { accept: self.accept, except: self.except.clone(), ..Self::default() };
        if !is_pattern && self.all_paired {
            Err("has `all_paired`, which is for a pattern such as [types.\"net_*\"]")
        } else if !is_pattern && !self.except.is_empty() && !self.same_across_builds && !has_snapshots {
            Err("has `except`, which is for a pattern such as [types.\"net_*\"], or for a comparison")
        } else if self.all_paired && !self.same_across_builds {
            Err("has `all_paired`, which needs `same_across_builds = true`")
        } else if *self == only_options && !has_snapshots {
            Err("has no rule; add one such as `size = 64`, or keep snapshots")
        } else if self.same_across_builds && builds < 2 {
            Err("asks for `same_across_builds`, but there is one build; add a compiler or flags")
        } else if self.one_cache_line.iter().any(Vec::is_empty) {
            Err("has an empty list in `one_cache_line`; name its members")
        } else {
            Ok(())
        }
    }

    /// Checks the rules that are about one layout alone.
    pub fn check(&self, layout: &Layout, line: CacheLine, verdict: &mut Verdict) -> Result<()> {
        verdict.count_type(layout);
        let (size, align) = (layout.size(), layout.ty.align);
        let mut notes = Vec::new();
        let mut record_check = |rule: String, holds: bool, found: String| {
            verdict.add(layout, &format!("`{rule}`"), (!holds).then(|| found.into()));
        };
        if let Some(wanted) = self.size {
            record_check(format!("size = {wanted}"), size == wanted, format!("its size is {size}"));
        }
        if let Some(unit) = self.size_multiple_of {
            record_check(
                format!("size_multiple_of = {unit}"),
                size % unit == 0,
                format!("its size is {size}"),
            );
        }
        if let Some(wanted) = self.align {
            let problem = alignment_problem(layout, wanted.get());
            record_check(format!("align = {wanted}"), problem.is_none(), problem.unwrap_or_default());
        }
        for (path, &wanted) in &self.offset {
            let field = layout.find(path)?;
            record_check(
                format!("offset.{path} = {wanted}"),
                field.start / 8 == wanted,
                format!("it is at {}", field.position()),
            );
        }
        for (path, &unit) in &self.boundary {
            let field = layout.find(path)?;
            let holds = field.start % 8 == 0 && field.start / 8 % unit == 0;
            record_check(
                format!("boundary.{path} = {unit}"),
                holds,
                format!("it is at {}", field.position()),
            );
            notes.extend((holds && align.bytes % unit != 0).then(|| {
                format!("`{path}` is on its boundary only if the record starts on one, but its alignment is {align}")
            }));
        }
        for group in &self.one_cache_line {
            let spans =
                group.iter().map(|path| Ok(layout.find(path)?.bytes())).collect::<Result<Vec<_>>>()?;
            let whole =
                spans.into_iter().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
            let found = format!(
                "they lie in bytes {} to {}, and a line has {}",
                whole.start,
                whole.end.saturating_sub(1),
                line.bytes()
            );
            record_check(format!("one_cache_line = {group:?}"), line.touched(&whole) <= 1, found);
        }
        for (rule, is_asked, counts_tail) in
            [("no_holes", self.no_holes, false), ("no_padding", self.no_padding, true)]
        {
            if is_asked {
                let gap = with_large_stack(|| first_gap(&layout.ty, counts_tail, &mut HashSet::default()));
                let gap = gap.or_else(|| unseen_part(&layout.ty, counts_tail));
                record_check(rule.into(), gap.is_none(), gap.unwrap_or_default());
            }
        }
        notes.into_iter().for_each(|note| verdict.note(layout, note));
        Ok(())
    }
}

/// Why the type is not known to be aligned to `wanted`, or `None` if it is. An inferred alignment may be wrong, so for
/// a source the compiler is asked.
fn alignment_problem(layout: &Layout, wanted: u64) -> Option<String> {
    let align = layout.ty.align;
    let asked = match &layout.provenance {
        Provenance::Source(compiler) if align.inferred => compiler.has_alignment(&layout.ty, wanted),
        _ => None,
    };
    match asked {
        Some(true) => None,
        Some(false) if align.bytes == wanted => Some("its compiler gives it another alignment".into()),
        _ if align.bytes != wanted => Some(format!("its alignment is {align}")),
        _ if align.inferred => Some(format!(
            "its alignment, {wanted}, is only inferred, and a packed struct can look the same. Check the source instead \
             of a binary, or state the alignment with `_Alignas({wanted})`"
        )),
        _ => None,
    }
}

/// Describes a part of the type whose padding DWARF does not show: an undescribed type or a virtual base.
fn unseen_part(ty: &Type, counts_tail: bool) -> Option<String> {
    Type::all_within([ty].into_iter()).into_iter().find_map(|part| {
        let (name, is_whole) = (part.display_name(), std::ptr::eq(part, ty.without_aliases()));
        match &part.kind {
            Kind::Unknown if part.is_only_declared() => Some(format!(
                "`{name}` is not described, so it may have padding. Give the source, or build with \
                 -femit-class-debug-always or -fstandalone-debug"
            )),
            Kind::Record { virtual_bases, .. } if !virtual_bases.is_empty() && (counts_tail || !is_whole) => {
                Some(format!(
                    "`{name}` has a virtual base, whose place DWARF does not give, so it may have padding"
                ))
            }
            _ => None,
        }
    })
}

/// Describes the first gap at any level of nesting. An inner record's tail padding counts as a hole in the outer one.
fn first_gap(ty: &Type, counts_tail: bool, seen: &mut HashSet<(*const Type, bool)>) -> Option<String> {
    // In an array, one element's tail padding lies before the next.
    let (ty, counts_tail) = (ty.innermost(), counts_tail || ty.size > ty.innermost().size);
    if !seen.insert((ty, counts_tail)) {
        return None;
    }
    if let Some(gap) = ty.gaps().into_iter().find(|gap| counts_tail || !gap.is_tail) {
        let bits = gap.bits.end - gap.bits.start;
        let amount = if bits % 8 == 0 { counted(bits / 8, "byte") } else { counted(bits, "bit") };
        return Some(format!("`{}` has {amount} of padding at {}", ty.display_name(), gap.bits.start / 8));
    }
    // If later members reuse a base's tail padding, that padding is not a gap.
    let inner = ty.members().iter().filter(|member| member.bits > 0);
    inner.into_iter().find_map(|member| first_gap(&member.ty, member.bits == 8 * member.ty.size, seen))
}
