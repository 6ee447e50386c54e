//! Suggests an order of a struct's members that makes it smaller.

use std::collections::{BTreeMap, VecDeque};

use crate::model::{Kind, Member, RecordKind, Role, Type};

pub struct Order<'a> {
    /// The members in the new order, without the bases and the virtual table pointer, which stay in front.
    pub members: Vec<&'a Member>,
    pub size: u64,
}

/// A smaller order, if one is found. None is suggested unless the usual layout rules reproduce the present offsets:
/// otherwise something that DWARF omits, such as an unnamed bit-field, affects them, and the advice could be wrong.
pub fn smaller(ty: &Type) -> Option<Order<'_>> {
    if ty.record_kind() != Some(RecordKind::Struct)
        || ty.has_virtual_base()
        || ty.members().iter().any(|it| !it.ty.is_known())
    {
        return None;
    }
    let (fixed, members): (Vec<_>, Vec<_>) =
        ty.members().iter().partition(|member| matches!(member.role, Role::Base | Role::VirtualTable));
    let start = fixed.iter().map(|member| member.end()).max().unwrap_or(0);
    let size_at = |end: u64| end.next_multiple_of(8 * ty.without_aliases().align.bytes) / 8;
    let end = members
        .iter()
        .try_fold(start, |end, member| (place(end, member) == member.start).then(|| member.end()))?;
    if size_at(end) != ty.without_aliases().size {
        return None;
    }
    // A flexible array, or a zero-length array used as one, stays last.
    let is_open_ended = |member: &&&Member| {
        member.bits == 0 && matches!(member.ty.without_aliases().kind, Kind::Array { .. })
    };
    let last = members.last().filter(is_open_ended);
    let movable = &members[..members.len() - usize::from(last.is_some())];
    // A zero-sized member anywhere else marks a position, which reordering would break.
    if movable.iter().any(|member| member.bits == 0) {
        return None;
    }
    // Neighbouring bit-fields move together.
    let mut by_align = BTreeMap::<u64, VecDeque<&[&Member]>>::new();
    for group in movable.chunk_by(|a, b| a.role == Role::BitField && b.role == Role::BitField) {
        by_align.entry(group[0].align).or_default().push_back(group);
    }
    let (mut order, mut end) = (Vec::new(), start);
    // Of the members that need the least padding at this offset, take the one with the largest alignment.
    while let Some(group) = by_align
        .values_mut()
        .rev()
        .filter(|groups| !groups.is_empty())
        .min_by_key(|groups| place(end, groups[0][0]).div_ceil(8))
        .and_then(VecDeque::pop_front)
    {
        end = group.iter().fold(end, |end, member| place(end, member) + member.bits);
        order.extend(group);
    }
    order.extend(last);
    let size = size_at(last.map_or(end, |member| place(end, member)));
    (size < ty.without_aliases().size).then_some(Order { members: order, size })
}

/// Where a member goes after `end`, in bits.
fn place(end: u64, member: &Member) -> u64 {
    let unit = 8 * member.align;
    let is_packed = member.align < member.ty.align.bytes;
    let fits = member.role == Role::BitField && (is_packed || end % unit + member.bits <= 8 * member.ty.size);
    if fits { end } else { end.next_multiple_of(unit) }
}
