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
    // Older code declares a flexible array with one element.
    let last = members.last().filter(|member| ends_in_array(&member.ty, 1));
    let movable = &members[..members.len() - usize::from(last.is_some())];
    // Give up if another member cannot move safely: a zero-sized one marks a position, a flexible array runs on into
    // the members after it, and one whose tail padding is reused would change size.
    if movable.iter().any(|member| member.bits == 0 || member.is_cut() || ends_in_array(&member.ty, 0)) {
        return None;
    }
    // Neighbouring bit-fields move together.
    let mut by_align = BTreeMap::<u64, VecDeque<&[&Member]>>::new();
    for group in movable.chunk_by(|a, b| a.role == Role::BitField && b.role == Role::BitField) {
        by_align.entry(group[0].align).or_default().push_back(group);
    }
    let (mut order, mut end) = (Vec::<&Member>::new(), start);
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
    let size = size_at(last.map_or(end, |member| place(end, member) + member.bits));
    // DWARF does not say whether a base's tail padding may be reused, so the size must not depend on that.
    let in_tail = fixed.iter().map(|base| base.start + base.ty.holds.value_bits.next_multiple_of(8)).max();
    let size_in_tail = size_at(order.iter().fold(in_tail.unwrap_or(0), |end, it| place(end, it) + it.bits));
    // A member cannot share its address with an empty base of its own type.
    let may_clash = !fixed.is_empty()
        && start == 0
        && order.first().is_some_and(|it| it.ty.innermost().record_kind().is_some());
    (size < ty.without_aliases().size && size == size_in_tail && !may_clash)
        .then_some(Order { members: order, size })
}

/// Whether the last thing in a type, at any depth, is an array of at most `most` elements, whose items may run on past it.
fn ends_in_array(ty: &Type, most: u64) -> bool {
    let (mut waiting, mut seen) = (vec![ty], foldhash::HashSet::default());
    while let Some(ty) = waiting.pop().map(Type::without_aliases) {
        match &ty.kind {
            _ if !seen.insert(std::ptr::from_ref(ty)) => {}
            Kind::Array { count, vector: false, .. } if count.unwrap_or(0) <= most => return true,
            Kind::Array { element, .. } => waiting.push(element),
            Kind::Record { record_kind: RecordKind::Struct, members, .. } => {
                waiting.extend(members.iter().max_by_key(|member| member.start).map(|member| &*member.ty));
            }
            Kind::Record { members, .. } => waiting.extend(members.iter().map(|member| &*member.ty)),
            _ => {}
        }
    }
    false
}

/// Where a member goes after `end`, in bits.
fn place(end: u64, member: &Member) -> u64 {
    let unit = 8 * member.align;
    let is_packed = member.align < member.ty.align.bytes;
    let fits = member.role == Role::BitField && (is_packed || end % unit + member.bits <= 8 * member.ty.size);
    if fits { end } else { end.next_multiple_of(unit) }
}
