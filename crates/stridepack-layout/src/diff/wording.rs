//! The text that explains each kind of difference, and suggests a fix.

use super::cause::{Cause, Effect, LABELS, PLACEHOLDER};
use super::enumerators::EnumeratorChanges;
use crate::model::{
    AlignmentSource, Class, FlatMember, Float, Kind, Language, Role, SourceLocation, Type, byte_order,
};
use crate::show::listed;

/// How many enumerators a sentence names.
const MAX_NAMED: usize = 4;
pub const SAME_DEFINITION: &str =
    "give both builds the same definition: look for an #if, and for macros that their flags set";

/// The languages of the two builds. Its methods make each kind of [`Cause`].
#[derive(Clone, Copy, PartialEq)]
pub struct BuildPair {
    pub languages: [Language; 2],
}

impl BuildPair {
    pub fn are_foreign(self) -> bool {
        self.languages[0].is_foreign_to(self.languages[1])
    }

    pub fn both(self, [first, second]: [impl std::fmt::Display; 2]) -> String {
        format!("{first} in {} and {second} in {}", LABELS[0], LABELS[1])
    }

    fn alignments(self, name: &str, bytes: [u64; 2]) -> String {
        format!("`{name}` is aligned to {}", self.both(bytes))
    }

    /// Notes that a cause changes the alignment of these records, unless an inner record is noted already.
    pub fn note_enclosing_record(self, cause: &mut Cause, types: [&Type; 2]) {
        if cause.reason.is_some() && cause.holder.is_none() && !types[0].name.is_empty() {
            cause.holder = Some(self.alignments(types[0].display_name(), types.map(|ty| ty.align.bytes)));
        }
    }

    pub fn byte_order(self, are_big_endian: [bool; 2]) -> Cause {
        let what = format!("numbers are {}", self.both(are_big_endian.map(byte_order)));
        Cause::new(
            what,
            "convert the records, with `stridepack layout convert` or external32",
            [&SourceLocation::default(); 2],
        )
    }

    pub fn alignment(self, types: [&Type; 2]) -> Cause {
        let (name, most) = (types[0].display_name(), types[0].align.bytes.max(types[1].align.bytes));
        let origin = |side: usize| match types[side].align.origin {
            AlignmentSource::Content => types[side].without_aliases().align.origin,
            origin => origin,
        };
        let (what, fix, reason) = if let Some(side) =
            (0..2).find(|&side| origin(side) == AlignmentSource::Packing)
        {
            let what = match origin(1 - side) {
                AlignmentSource::Packing => {
                    format!("`{name}` is packed to {}", self.both(types.map(|ty| ty.align)))
                }
                _ => format!("`{name}` is packed in {} but not in {}", LABELS[side], LABELS[1 - side]),
            };
            let fix = "pack it in both or in neither: look for a `#pragma pack` that is never popped, and for -fpack-struct";
            (what, fix.into(), None)
        } else if (0..2).any(|side| origin(side) == AlignmentSource::Attribute) {
            let what = format!("{}, by an attribute", self.alignments(name, types.map(|ty| ty.align.bytes)));
            (what, "give it the same alignment attribute in both builds".into(), None)
        } else {
            let vector = types.into_iter().find(|ty| ty.is_vector());
            let each = types.map(|ty| match ty.without_aliases().display_name() {
                same if same == name => format!("aligned to {}", ty.align.bytes),
                other => format!("{other}, aligned to {},", ty.align.bytes),
            });
            let fix = format!(
                "state the alignment, as in `_Alignas({most})` on the member, so that every build uses it"
            );
            let reason = vector
                .map_or_else(|| format!("`{name}`"), |ty| format!("the vector `{}`", ty.display_name()));
            (format!("`{name}` is {}", self.both(each)), fix, Some(reason))
        };
        Cause { reason, ..Cause::new(what, fix, places(types)).indirect() }
    }

    pub fn member_alignment(self, fields: [&FlatMember; 2]) -> Cause {
        let what = self.alignments(&fields[0].name, fields.map(|field| field.member.align));
        let fix = "give the member the same alignment or packing attribute in both builds";
        Cause::new(format!("{what}, by an attribute"), fix, member_places(fields)).indirect()
    }

    pub fn size(self, types: [&Type; 2]) -> Cause {
        let [first, second] = types.map(Type::without_aliases);
        let sizes = types.map(|ty| crate::show::counted(ty.size, "byte"));
        let is_same = types[0].name == types[1].name
            || first.align.origin == AlignmentSource::Target && is_c_long(first) && is_c_long(second);
        let (subject, fix) = match (&first.kind, &second.kind) {
            (Kind::Pointer, Kind::Pointer) => {
                ("a pointer".into(), "keep pointers out of shared records: store an index or a `uint64_t`")
            }
            (Kind::Number(Class::SignedEnum | Class::UnsignedEnum), _)
            | (_, Kind::Number(Class::SignedEnum | Class::UnsignedEnum)) => (
                format!("the enum `{}`", types[0].display_name()),
                "use -fshort-enums in both builds or in neither, or store it in an integer of fixed width",
            ),
            _ if is_same => (
                format!("`{}`", types[0].display_name()),
                "use a type of fixed width, such as `int64_t` or `double`",
            ),
            _ => return self.kind(types),
        };
        Cause::new(format!("{subject} is {}", self.both(sizes)), fix, places(types))
    }

    pub fn format(self, types: [&Type; 2]) -> Cause {
        let each = types.map(|ty| match (&*ty.meaning.format, &ty.kind) {
            ("", _) => format!("`{}`", ty.display_name()),
            (format, Kind::Number(_)) => format!("`{}` ({format})", ty.display_name()),
            (format, _) => format.into(),
        });
        Cause::new(format!("{PLACEHOLDER} is {}", self.both(each)), SAME_DEFINITION, places(types))
    }

    /// One cause for each kind of change in an enum: renumbered, removed, renamed and added enumerators.
    pub fn enumerators(self, types: [&Type; 2], changes: &EnumeratorChanges) -> Vec<Cause> {
        const KEEP: &str =
            "give each enumerator an explicit value, keep the old ones, and add new ones at the end";
        const NONE: &str =
            "none is needed, unless the first build will be given a value that it does not know";
        let EnumeratorChanges { renumbered, renamed, removed, added } = changes;
        let (name, [first, second]) = (types[0].display_name(), LABELS);
        let only_in = |side: char, all: &[_]| {
            format!("has {} only in {side}", listed(all.iter().map(|it| format!("`{it}`")), MAX_NAMED))
        };
        let values =
            renumbered.iter().map(|[old, new]| format!("`{}` from {} to {}", old.name, old.value, new.value));
        let names = renamed.iter().map(|[old, new]| format!("`{}` to `{}`", old.name, new.name));
        [
            (
                renumbered.len(),
                format!("renumbers {}, going from {first} to {second}", listed(values, MAX_NAMED)),
                false,
            ),
            (removed.len(), only_in(first, removed), false),
            (
                renamed.len(),
                format!("renames {}, going from {first} to {second}", listed(names, MAX_NAMED)),
                false,
            ),
            (added.len(), only_in(second, added), true),
        ]
        .into_iter()
        .filter(|(count, ..)| *count > 0)
        .map(|(_, what, is_harmless)| {
            let (what, fix) = (format!("the enum `{name}` {what}"), if is_harmless { NONE } else { KEEP });
            let effect = if is_harmless { Effect::Harmless } else { Effect::Values };
            Cause::new(what, fix, places(types.map(Type::without_aliases))).with(effect)
        })
        .collect()
    }

    pub fn virtual_bases(self, types: [&Type; 2], bases: [&[&Type]; 2]) -> Cause {
        let each = bases.map(|bases| match bases {
            [] => "none".into(),
            _ => listed(bases.iter().map(|base| format!("`{}`", base.display_name())), MAX_NAMED),
        });
        let what = format!("the virtual bases of `{}` are {}", types[0].display_name(), self.both(each));
        Cause::new(what, SAME_DEFINITION, places(types))
    }

    /// The cause for a member that lies in the tail padding of `base` in build `side`, but not in the other.
    pub fn reused_tail(self, side: usize, base: &Type, fields: [&FlatMember; 2]) -> Cause {
        let (base, name) = (base.display_name(), &fields[0].name);
        let what = format!(
            "`{name}` lies in the tail padding of `{base}` in {} but after it in {}",
            LABELS[side],
            LABELS[1 - side]
        );
        let fix = format!(
            "tail padding is reused unless a class is plain old data, and the builds disagree on whether `{base}` is: look \
             for default member initialisers, `= default` and packing. Fill its tail padding with a member, so that none is left"
        );
        Cause::new(what, fix, member_places(fields))
    }

    pub fn float_format(self, types: [&Type; 2], formats: [Float; 2]) -> Cause {
        let formats = formats.map(|format| match format {
            Float::Ieee => "an IEEE 754 binary number",
            Float::Bfloat => "a bfloat16",
            Float::X87 => "the x87's 80-bit number",
            Float::DoubleDouble => "a pair of doubles",
        });
        Cause::new(
            format!("`{}` is {}", types[0].display_name(), self.both(formats)),
            "use `double`, or convert the records",
            places(types),
        )
    }

    pub fn kind(self, types: [&Type; 2]) -> Cause {
        let each = types.map(|ty| {
            let under = Some(&ty.without_aliases().name).filter(|name| !name.is_empty() && **name != ty.name);
            let under = under.map(|name| format!("{name}, ")).unwrap_or_default();
            format!("`{}` ({under}{})", ty.display_name(), crate::show::counted(ty.size, "byte"))
        });
        Cause::new(format!("{PLACEHOLDER} is {}", self.both(each)), SAME_DEFINITION, places(types))
    }

    pub fn width(self, fields: [&FlatMember; 2]) -> Cause {
        let widths = fields.map(|field| crate::show::counted(field.member.bits, "bit"));
        Cause::new(
            format!("`{}` has {}", fields[0].name, self.both(widths)),
            SAME_DEFINITION,
            member_places(fields),
        )
    }

    pub fn only_in(self, side: usize, holder: &Type, field: &FlatMember) -> Cause {
        let (mut places, label) = ([&SourceLocation(None); 2], LABELS[side]);
        places[side] = &field.member.place;
        let (name, holder) = (&field.name, holder.display_name());
        let (what, fix) = match field.member.role {
            Role::VirtualTable => (
                format!("`{holder}` has a virtual table only in {label}"),
                "give it virtual functions in both builds or in neither",
            ),
            _ => (
                format!(
                    "`{holder}` has the member `{name}` ({}) only in {label}",
                    field.member.ty.display_name()
                ),
                "keep the member in every build, or build both with the same macros: look for an #if round it",
            ),
        };
        Cause::new(what, fix, places)
    }

    pub fn order(self, types: [&Type; 2], early: &str, late: &str) -> Cause {
        let fix = match self.languages.contains(&Language::Rust) {
            true => {
                "Rust reorders fields unless the struct has #[repr(C)]; add that, and declare them in the same order"
            }
            false => "declare the members in the same order",
        };
        let ([first, second], name) = (LABELS, types[0].display_name());
        Cause::new(
            format!("in `{name}`, `{early}` lies before `{late}` in {first} and after it in {second}"),
            fix,
            places(types),
        )
    }

    /// For a change of offset or size that nothing in the DWARF explains.
    pub fn padding(self, types: [&Type; 2], before: Option<[&FlatMember; 2]>) -> Cause {
        let fix = match types.iter().any(|ty| ty.has_virtual_base()) {
            true => {
                "look for a base whose tail padding only one build reuses for a virtual base, and for packing"
            }
            false => {
                "look for an unnamed bit-field, packing or an alignment attribute that only one build has, and for \
                 -mms-bitfields"
            }
        };
        let (name, sizes) = (types[0].display_name(), types.map(|ty| ty.size));
        match before {
            Some(fields) => {
                let offsets = self.both(fields.map(FlatMember::position));
                let what =
                    format!("the padding before `{}` differs, which puts it at {offsets}", fields[0].name);
                Cause::new(what, fix, member_places(fields))
            }
            None => Cause::new(
                format!("the padding at the end of `{name}` makes its size {}", self.both(sizes)),
                fix,
                places(types),
            ),
        }
    }
}

/// Whether the type is some `long`. GCC and Clang spell those differently, so their names cannot be compared.
fn is_c_long(ty: &Type) -> bool {
    ty.name.split(' ').any(|word| word == "long")
}

pub fn places(types: [&Type; 2]) -> [&SourceLocation; 2] {
    types.map(|ty| &ty.place)
}

fn member_places<'a>(fields: [&FlatMember<'a>; 2]) -> [&'a SourceLocation; 2] {
    fields.map(|field| &field.member.place)
}
