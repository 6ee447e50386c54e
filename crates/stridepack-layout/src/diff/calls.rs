//! Finds what breaks a caller without moving a member: another virtual table, signature or way of passing a record.

use std::collections::BTreeMap;

use super::cause::{Cause, Effect, LABELS, PLACEHOLDER};
use super::compare::Comparer;
use super::shape::{Detail, FlatNumbers};
use super::wording::{BuildPair, SAME_DEFINITION, places};
use crate::model::{Language, Machine, Role, Signature, SourceLocation, Type, VirtualFunction};
use crate::name::canonical;
use crate::show::counted;

/// The offset of a vtable pointer in the class, and an index in that vtable. `None` for a destructor, whose index DWARF
/// does not give.
type Slot = Option<(u64, u32)>;

/// A class's virtual functions, with those that it inherits from bases that are not virtual.
pub fn virtual_table(ty: &Type) -> BTreeMap<Slot, &VirtualFunction> {
    let (mut table, mut waiting) = (BTreeMap::new(), vec![(ty.without_aliases(), 0)]);
    // A class is visited before its bases, so its overrides take the slots first.
    while let Some((class, start)) = waiting.pop() {
        for function in &class.meaning.virtual_functions {
            table.entry(function.slot.map(|index| (start, index))).or_insert(function);
        }
        let bases = class.members().iter().filter(|it| it.role == Role::Base && it.ty.holds.referents);
        waiting.extend(bases.map(|base| (base.ty.without_aliases(), start + base.start)));
    }
    table
}

impl Comparer {
    /// Compares two classes' vtables. Renaming a function in its slot is not a difference. Signatures are compared
    /// later, in `links.rs`.
    pub fn virtual_functions(&self, types: [&Type; 2]) -> Option<Cause> {
        // If DWARF does not describe a base, the vtable is not fully known, so it is not compared.
        let is_recorded = self.records_calls && self.builds.languages == [Language::Cxx; 2];
        if !is_recorded || types.iter().any(|ty| ty.holds.undescribed_types && has_undescribed_base(ty)) {
            return None;
        }
        let tables @ [old, new] = &types.map(virtual_table);
        let class = types[0].display_name();
        let slot_in = |table: &BTreeMap<Slot, &VirtualFunction>, name: &str| {
            table.iter().find_map(|(slot, it)| slot.filter(|_| canonical(&it.name) == canonical(name)))
        };
        let moved = old.iter().find_map(|(slot, function)| {
            let has_stayed = new.get(slot).is_some_and(|it| it.name == function.name);
            let slots = [(*slot)?, slot_in(new, Some(&function.name).filter(|_| !has_stayed)?)?];
            let indices = self.builds.both(slots.map(|(_, index)| format!("in slot {index}")));
            (slots[0] != slots[1])
                .then(|| format!("the virtual function `{class}::{}` is {indices}", function.name))
        });
        let lone = (0..2).find_map(|side| {
            let (_, function) = tables[side].iter().find(|(slot, _)| !tables[1 - side].contains_key(slot))?;
            Some(format!("`{class}` has the virtual function `{}` only in {}", function.name, LABELS[side]))
        });
        let fix = "keep the virtual functions, in their order, and put new ones in a new class";
        Some(Cause::new(moved.or(lone)?, fix, places(types)).with(Effect::Calls))
    }

    /// Compares how two records are passed by value: by hidden pointer, or in which class of register. Their members
    /// must already agree.
    pub fn passing(&self, types: [&Type; 2]) -> Option<Cause> {
        let [Some(_), Some(_)] = types.map(Type::record_kind) else { return None };
        let (name, by_reference) =
            (types[0].display_name(), types.map(|ty| ty.without_aliases().meaning.is_passed_by_reference));
        let (what, fix) = if by_reference.contains(&true) {
            // Only C++ has classes that are passed by hidden pointer, so skip the comparison with Rust or Fortran.
            if by_reference[0] == by_reference[1] || !self.records_calls || self.builds.are_foreign() {
                return None;
            }
            let ways = by_reference
                .map(|it| if it { "through a hidden pointer" } else { "in registers or on the stack" });
            let fix = "give it, and its members, the same destructor and copy and move constructors in both builds; an \
                       empty body is not the same as none, or as `= default`";
            (format!("`{name}` is passed {}", self.builds.both(ways)), fix)
        } else {
            let [old, new] = types.map(|ty| floating_point_words(ty, self.machine?));
            let mut words = old?.into_iter().zip(new?);
            let are_floats =
                words.find_map(|(old, new)| Some([old?, new?]).filter(|[old, new]| old != new))?;
            let ways =
                are_floats.map(|it| if it { "a floating-point register" } else { "an integer register" });
            let fix = "fill the space beside a floating-point number only with another of its type";
            (format!("`{name}`, or a part of it, is passed in {}", self.builds.both(ways)), fix)
        };
        Some(Cause::new(what, fix, places(types)).with(Effect::Calls))
    }
}

fn has_undescribed_base(ty: &Type) -> bool {
    let mut bases = ty.members().iter().filter(|it| it.role == Role::Base && it.ty.holds.undescribed_types);
    bases.any(|base| !base.ty.is_known() || has_undescribed_base(&base.ty))
}

/// For each register that passes a small record, whether it is one for floating-point numbers. An entry is `None` if it
/// holds only padding.
fn floating_point_words(ty: &Type, machine: Machine) -> Option<Vec<Option<bool>>> {
    let numbers = || FlatNumbers::of(ty, Detail::default());
    match machine {
        // System V classifies each eightbyte. A `long double` fills both, and goes on the stack.
        Machine::X86_64 if ty.size <= 16 && ty.align.bytes <= 8 => {
            let numbers = numbers()?;
            Some([0..64, 64..128].map(|bits| numbers.are_floats_in(bits)).into())
        }
        // AAPCS64 uses floating-point registers only for up to four numbers of one type.
        Machine::Aarch64 if ty.size <= 32 && ty.align.bytes <= 8 => {
            Some(vec![Some(numbers()?.is_homogeneous(8 * ty.size, 4))])
        }
        _ => None,
    }
}

impl BuildPair {
    /// Compares all but the types of the parameters and of the result.
    pub fn signature(self, signatures @ [old, new]: [&Signature; 2]) -> Option<Cause> {
        // rustc does not describe `...`.
        let is_variadic = |it: &Signature| it.is_variadic && !self.languages.contains(&Language::Rust);
        let parameters = signatures.map(|it| (it.parameters.len(), is_variadic(it)));
        let what = if old.convention != new.convention {
            let names = signatures.map(|it| if it.convention.is_empty() { "C" } else { &it.convention });
            format!("has the calling convention {}", self.both(names))
        } else if old.result.is_some() != new.result.is_some() {
            let results = signatures.map(|it| it.result.as_ref().map_or("void", |ty| ty.display_name()));
            format!("returns {}", self.both(results.map(|name| format!("`{name}`"))))
        } else if old.has_prototype() && new.has_prototype() && parameters[0] != parameters[1] {
            let each = parameters.map(|(count, is_variadic)| {
                counted(count as u64, "argument") + if is_variadic { " and `...`" } else { "" }
            });
            format!("takes {}", self.both(each))
        } else {
            return None;
        };
        Some(about_a_pointer(&what))
    }

    /// The cause for a pointer that points to a function in build `side`, and to data in the other.
    pub fn function_or_data(self, side: usize) -> Cause {
        about_a_pointer(&format!(
            "points to a function in {} and to data in {}",
            LABELS[side],
            LABELS[1 - side]
        ))
    }

    pub fn lengths(self, types: [&Type; 2]) -> Cause {
        about_a_pointer(&format!("is {}", self.both(types.map(|ty| format!("`{}`", ty.display_name())))))
    }
}

fn about_a_pointer(predicate: &str) -> Cause {
    Cause::new(format!("{PLACEHOLDER} {predicate}"), SAME_DEFINITION, [&SourceLocation::default(); 2])
        .with(Effect::Calls)
}
