//! Infers what DWARF leaves out about a record: its alignment, its members' alignments, and the bits that each member
//! occupies.

use super::{
    Alignment, AlignmentSource, Kind, MAX_SIZE, Member, RecordKind, Role, SourceLocation, Type, TypeRef,
};
use crate::error::FormatError;

/// What DWARF or the compiler stated about a record's alignment.
#[derive(Clone, Copy)]
pub enum StatedAlignment {
    None,
    /// No alignment is stated, but the source packs nothing, so the natural alignment applies.
    Natural,
    /// An attribute asked for this much; members may raise it.
    AtLeast(u64),
    Exactly(u64),
}

/// Builds a record's type. On entry, each member's `align` is the alignment stated for it, or 1.
pub fn record(
    (name, place): (String, SourceLocation),
    (record_kind, size): (RecordKind, u64),
    mut members: Vec<Member>,
    virtual_bases: Vec<TypeRef>,
    stated_alignment: StatedAlignment,
) -> Result<Type, FormatError> {
    if size > MAX_SIZE || members.iter().any(|member| member.start > 8 * size || member.bits > 8 * MAX_SIZE) {
        return Err(FormatError::new(format_args!("the size or members of `{name}` are impossible")));
    }
    fit_members(record_kind, size, &mut members);
    if let Some(fault) = misreading(record_kind, size, &members) {
        return Err(FormatError::new(format_args!(
            "the members of `{name}` are impossible: {fault}. Its DWARF is wrong, or has been misread"
        )));
    }
    let of_bases = virtual_bases.iter().map(|base| base.align.bytes).max().unwrap_or(1);
    let natural =
        members.iter().map(|member| member.align.max(member.ty.align.bytes)).fold(of_bases, u64::max);
    let packing = Packing::infer(size, &members);
    for member in &mut members {
        member.align = packing.align(member, size);
    }
    let seen = members.iter().map(|member| member.align).fold(of_bases, u64::max);
    let (bytes, inferred) = match stated_alignment {
        StatedAlignment::Exactly(bytes) => (bytes, false),
        StatedAlignment::AtLeast(bytes) => (bytes.max(seen), bytes < natural),
        StatedAlignment::Natural
            if virtual_bases.is_empty() && seen == natural && members.iter().all(is_plain) =>
        {
            (seen, false)
        }
        StatedAlignment::None | StatedAlignment::Natural => {
            (seen, size.is_multiple_of(2) && !members.is_empty())
        }
    };
    for member in &mut members {
        member.align = member.align.min(bytes);
    }
    let origin = match bytes.cmp(&natural) {
        std::cmp::Ordering::Greater if members.iter().all(|member| member.ty.is_known()) => {
            AlignmentSource::Attribute
        }
        std::cmp::Ordering::Less => AlignmentSource::Packing,
        _ => AlignmentSource::Content,
    };
    Type::new(
        name,
        size,
        Alignment { bytes, origin, inferred },
        Kind::Record { record_kind, members, virtual_bases },
        place,
    )
}

/// Whether a member's alignment is known, or is that of a common number. Compilers disagree on vectors and atomics.
fn is_plain(member: &Member) -> bool {
    let mut ty = &member.ty;
    while let Kind::Alias(inner) | Kind::Array { element: inner, .. } = &ty.kind
        && ty.align.inferred
        && ty.align.origin == AlignmentSource::Content
    {
        ty = inner;
    }
    !ty.align.inferred || matches!(ty.kind, Kind::Number(_) | Kind::Pointer) && ty.meaning.format.is_empty()
}

/// Corrects the members' sizes. A member of unknown size extends to the next member, and a base class loses any tail
/// padding that later members reuse.
fn fit_members(record_kind: RecordKind, size: u64, members: &mut [Member]) {
    let may_share = |member: &Member| member.role != Role::BitField && member.ty.record_kind().is_some();
    if !members.iter().any(|member| may_share(member) || !member.ty.is_known()) {
        return;
    }
    let mut starts: Vec<u64> = if record_kind == RecordKind::Struct {
        members.iter().map(|member| member.start).collect()
    } else {
        Vec::new()
    };
    starts.sort_unstable();
    for member in members {
        let later = starts.partition_point(|&start| start <= member.start);
        let room = starts.get(later).unwrap_or(&(8 * size)) - member.start;
        let is_shared = later >= 2 && starts[later - 2] == member.start;
        if !member.ty.is_known() {
            member.bits = room;
        } else if may_share(member) {
            let is_cut = member.bits > room || (member.role == Role::Base && member.ty.has_virtual_base());
            if is_cut || ((is_shared || member.role == Role::Base) && member.ty.data_end() == 0) {
                // If the member's own last member or base also has its tail padding reused, end at the last bit of
                // data.
                let end = if member.ty.data_end() > room {
                    member.ty.holds.value_bits
                } else {
                    member.ty.data_end()
                };
                member.bits = end.next_multiple_of(8).min(member.bits);
            }
        }
    }
}

/// Describes a member that passes the end of its record or, outside a union, shares a bit with another. No compiler lays
/// out either, so it shows that nothing else read about the record can be trusted.
fn misreading(record_kind: RecordKind, size: u64, members: &[Member]) -> Option<String> {
    if let Some(member) = members.iter().find(|member| member.end() > 8 * size) {
        return Some(format!("`{}` passes its end", member.display_name()));
    }
    let end = |member: &Member| match member.role {
        Role::BitField => member.end(),
        _ => member.start + member.ty.holds.value_bits,
    };
    // Empty classes, and types that are not described, have no values to overlap.
    let has_values = |member: &&Member| member.ty.is_known() && end(member) > member.start;
    let mut in_order: Vec<_> =
        members.iter().filter(|_| record_kind == RecordKind::Struct).filter(has_values).collect();
    in_order.sort_by_key(|member| member.start);
    let [early, late] = in_order.array_windows().find(|[early, late]| end(early) > late.start)?;
    Some(format!("`{}` overlaps `{}`", early.display_name(), late.display_name()))
}

/// The packing that explains a record's offsets.
#[derive(Clone, Copy)]
enum Packing {
    /// As `#pragma pack(N)`: no member is aligned to more than this, unless it has an attribute of its own.
    To(u64),
    /// Only the members that are misaligned are packed, each by its own attribute.
    PerMember,
}

impl Packing {
    fn infer(size: u64, members: &[Member]) -> Self {
        if members.iter().all(|member| size.is_multiple_of(member.ty.align.bytes) && is_natural(member)) {
            return Self::To(MAX_SIZE);
        }
        let explains = |packing: &Self| {
            let (mut end, mut most) = (0_u64, 1);
            members.iter().all(|member| {
                let align = packing.align(member, size);
                let unit = if member.role == Role::BitField { 1 } else { 8 * align };
                let fits = member.start.is_multiple_of(unit) && member.start <= end.next_multiple_of(unit);
                (end, most) = (end.max(member.end()), most.max(align));
                fits
            }) && end.next_multiple_of(8 * most) == 8 * size
        };
        [1, 2, 4, 8, 16].map(Self::To).into_iter().find(explains).unwrap_or(Self::PerMember)
    }

    fn align(self, member: &Member, size: u64) -> u64 {
        let of_type = match self {
            Self::To(most) => member.ty.align.bytes.min(most),
            Self::PerMember if is_natural(member) && size.is_multiple_of(member.ty.align.bytes) => {
                member.ty.align.bytes
            }
            Self::PerMember => 1,
        };
        // Clang states an attribute even where `#pragma pack` has overruled it.
        let holds = member.start.is_multiple_of(8 * member.align) && size.is_multiple_of(member.align);
        of_type.max(if holds { member.align } else { 1 })
    }
}

/// Whether a member's offset is one that its type allows without packing.
fn is_natural(member: &Member) -> bool {
    let within = member.start % (8 * member.ty.align.bytes);
    if member.role == Role::BitField { within + member.bits <= 8 * member.ty.size } else { within == 0 }
}
