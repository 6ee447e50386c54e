//! Pairs the members of two layouts by name, and refuses any pair that could lose a value.

use foldhash::HashMap;

use super::number::{Number, NumberKind};
use crate::diff::EnumeratorChanges;
use crate::emit::unportable_kind;
use crate::error::Result;
use crate::layout::Layout;
use crate::leave_out::{LeaveOut, OmissionLog, joined};
use crate::model::{Class, FlatMember, Kind, RecordKind, Role, Type};

/// One step in converting a record. Each two-element array holds the source's value and then the target's.
pub struct Step {
    pub offsets: [u64; 2],
    pub action: Action,
}

pub enum Action {
    /// Copies `count` numbers of `unit` bytes, whose formats differ at most in byte order.
    Copy { unit: u64, count: u64 },
    /// Converts one number to another width or format.
    Rewrite([Number; 2]),
    /// Repeats `steps` for each element of an array.
    Each { count: u64, strides: [u64; 2], steps: Vec<Step> },
}

struct Matcher<'a> {
    omissions: OmissionLog<'a>,
    layouts: [&'a Layout; 2],
    /// Whether the numbers that are copied change their byte order. The first that is wider than a byte decides, and any
    /// that disagree are rewritten one at a time.
    swaps: Option<bool>,
}

/// The steps that convert one record, and whether their `Copy` actions must swap bytes.
pub fn steps(layouts: [&Layout; 2], leave_out: &LeaveOut) -> Result<(Vec<Step>, bool)> {
    let [from, to] = layouts;
    let mut matcher = Matcher { omissions: OmissionLog::new(leave_out, from)?, layouts, swaps: None };
    let steps = matcher.types([&from.ty, &to.ty], "");
    matcher.omissions.finish(&format!("convert `{}` from {} to {}", from.name(), from.build, to.build))?;
    Ok((steps, matcher.swaps == Some(true)))
}

impl Matcher<'_> {
    fn types(&mut self, types: [&Type; 2], path: &str) -> Vec<Step> {
        let [from, to] = types.map(Type::without_aliases);
        let at_start = |action| Step { offsets: [0, 0], action };
        let has_format = |ty: &&Type| !ty.meaning.format.is_empty() && !matches!(ty.kind, Kind::Number(_));
        if let Some(ty) = [from, to].into_iter().find(has_format) {
            self.omissions.unportable(path, &unportable_kind(ty));
            return Vec::new();
        }
        match (&from.kind, &to.kind) {
            (
                Kind::Record { record_kind: RecordKind::Struct, .. },
                Kind::Record { record_kind: RecordKind::Struct, .. },
            ) => {
                return self.members([from, to], path);
            }
            (Kind::Number(_), Kind::Number(_)) => {
                return Vec::from_iter(self.numbers([from, to], path).map(at_start));
            }
            (Kind::Array { count: None | Some(0), .. }, Kind::Array { count: None | Some(0), .. }) => {
                self.omissions.unportable(path, "an array of no fixed length, so records have no fixed size");
            }
            (Kind::Array { element, count, .. }, Kind::Array { element: other, count: other_count, .. }) => {
                if let Some(count) = count.filter(|_| count == other_count) {
                    let (strides, steps) = ([element.size, other.size], self.types([element, other], path));
                    return Vec::from_iter(
                        (!steps.is_empty()).then(|| at_start(Action::Each { count, strides, steps })),
                    );
                }
                self.mismatch([from, to], path, "differs in length");
            }
            _ => match [from, to].into_iter().find(|ty| {
                matches!(ty.kind, Kind::Pointer | Kind::Unknown)
                    || ty.record_kind().is_some_and(|record_kind| record_kind != RecordKind::Struct)
            }) {
                Some(ty) => self.omissions.unportable(path, &unportable_kind(ty)),
                None => self.mismatch([from, to], path, "differs in kind"),
            },
        }
        Vec::new()
    }

    fn members(&mut self, types: [&Type; 2], path: &str) -> Vec<Step> {
        if types.iter().any(|ty| ty.has_virtual_base()) {
            self.omissions.unportable(&joined(path, "(virtual bases)"), "placed only at run time");
        }
        let languages = self.layouts.map(|layout| layout.language);
        let key = |field: &FlatMember| field.key(languages);
        let [sources, targets] = types.map(Type::fields);
        let mut unmatched: HashMap<_, _> = targets.iter().map(|field| (key(field), field)).collect();
        let mut steps = Vec::new();
        for source in &sources {
            let (path, target) = (joined(path, &source.name), unmatched.remove(&key(source)));
            match target {
                _ if self.omissions.skips(&path) => {}
                None => self.missing(source, &path, 1),
                Some(target) if source.is_alternative || target.is_alternative => {
                    self.omissions.unportable(&path, "in a union")
                }
                Some(target) => steps.extend(self.fields([source, target], &path)),
            }
        }
        for target in targets.iter().filter(|target| unmatched.contains_key(&key(target))) {
            let path = joined(path, &target.name);
            if !self.omissions.skips(&path) {
                self.missing(target, &path, 0);
            }
        }
        steps
    }

    fn missing(&mut self, field: &FlatMember, path: &str, side: usize) {
        if field.member.bits > 0 {
            self.omissions.refuse(path, &format!("is missing from {}", self.layouts[side].build));
        }
    }

    fn fields(&mut self, fields: [&FlatMember; 2], path: &str) -> Vec<Step> {
        let (types, offsets) = (fields.map(|field| &*field.member.ty), fields.map(|field| field.start / 8));
        if fields.iter().all(|field| field.member.role != Role::BitField) {
            let moved =
                |step: Step| Step { offsets: [0, 1].map(|side| step.offsets[side] + offsets[side]), ..step };
            return self.types(types, path).into_iter().map(moved).collect();
        }
        let numbers = [0, 1].map(|side| {
            self.number(side, types[side].without_aliases(), fields[side].start % 8, fields[side].member.bits)
        });
        Vec::from_iter(self.rewrite(numbers, types, path).map(|action| Step { offsets, action }))
    }

    fn numbers(&mut self, types: [&Type; 2], path: &str) -> Option<Action> {
        let is_complex = types.map(|ty| matches!(ty.kind, Kind::Number(Class::Complex(_))));
        if is_complex[0] != is_complex[1] {
            self.mismatch(types, path, "differs in kind");
            return None;
        }
        let count = 1 + u64::from(is_complex[0]);
        let sizes = types.map(|ty| ty.size / count);
        if sizes == [0, 0] {
            return None;
        }
        let numbers = [0, 1].map(|side| self.number(side, types[side], 0, 8 * sizes[side]));
        let action = self.rewrite(numbers, types, path)?;
        Some(match numbers {
            [Some(from), Some(to)] if from.is_copied_to(&to) && self.swaps_alike(from, to) => {
                Action::Copy { unit: sizes[0], count }
            }
            _ => Action::Each { count, strides: sizes, steps: vec![Step { offsets: [0, 0], action }] },
        })
    }

    fn swaps_alike(&mut self, from: Number, to: Number) -> bool {
        let swaps = from.big_endian != to.big_endian;
        from.bits == 8 || *self.swaps.get_or_insert(swaps) == swaps
    }

    fn number(&self, side: usize, ty: &Type, shift: u64, bits: u64) -> Option<Number> {
        let Kind::Number(class) = ty.kind else { return None };
        let big_endian = ty.is_big_endian_on(self.layouts[side].target);
        Some(Number {
            kind: NumberKind::of(class, bits)?,
            shift: shift as u32,
            bits: bits as u32,
            big_endian,
        })
    }

    fn rewrite(&mut self, numbers: [Option<Number>; 2], types: [&Type; 2], path: &str) -> Option<Action> {
        let languages = self.layouts.map(|layout| layout.language);
        if let Some([from, to]) = EnumeratorChanges::between(types, languages).renumbered.first() {
            self.omissions.refuse(path, &format!("is an enum that is renumbered: from {from} to {to}"));
            return None;
        }
        let [from, to] = types.map(|ty| &ty.without_aliases().meaning.format);
        if from != to && self.layouts.iter().all(|layout| layout.records_meaning()) {
            self.mismatch(types, path, "differs in format");
            return None;
        }
        match numbers {
            [Some(from), Some(to)] => match from.loss_in(&to) {
                None => return Some(Action::Rewrite([from, to])),
                Some(loss) => {
                    let [from, to] = [(types[0], from), (types[1], to)]
                        .map(|(ty, it)| format!("`{}` of {} bits", ty.display_name(), it.bits));
                    self.omissions.refuse(path, &format!("{loss}: from {from} to {to}"));
                }
            },
            _ => self.omissions.unportable(path, "a number of a format that cannot be converted"),
        }
        None
    }

    fn mismatch(&mut self, [from, to]: [&Type; 2], path: &str, how: &str) {
        self.omissions
            .refuse(path, &format!("{how}: from `{}` to `{}`", from.display_name(), to.display_name()));
    }
}
