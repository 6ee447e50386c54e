//! The words for each kind of cause, and its fix.

use crate::model::{Class, Flat, Float, Kind, Language, Origin, Place, Role, Target, Type};

/// Stands in a sentence until it is known which member it is about.
const UNNAMED: &str = "the type";
const SAME_DEFINITION: &str =
    "give both builds the same definition: look for an #if, and for macros that their flags set";

#[derive(Clone, Debug)]
pub struct Cause {
    pub what: String,
    fix: String,
    places: [String; 2],
    /// The member through which it was first reached.
    pub path: String,
    /// It counts only if something moves: an alignment, or padding that is spelled out.
    pub is_indirect: bool,
    /// The innermost record whose alignment it changes, in words.
    holder: Option<String>,
    /// How to go on after those words.
    reason: Option<String>,
}

/// What the two builds are called, and their languages.
#[derive(Clone, Copy)]
pub struct Sides<'a> {
    pub labels: &'a [String; 2],
    pub languages: [Language; 2],
}

impl Cause {
    fn new(what: String, fix: impl Into<String>, places: [&Place; 2]) -> Self {
        let places = places.map(Place::to_string);
        Self {
            what,
            fix: fix.into(),
            places,
            path: String::new(),
            is_indirect: false,
            holder: None,
            reason: None,
        }
    }

    pub fn indirect(self) -> Self {
        Self { is_indirect: true, ..self }
    }

    /// The same, seen from the record that has it in these members.
    pub fn through(mut self, members: [&Flat; 2]) -> Self {
        if let Some(rest) = self.what.strip_prefix(UNNAMED) {
            self.what = format!("`{}`{rest}", members[0].name);
        }
        self.path = [&*members[0].name, &self.path].join(".").trim_end_matches('.').into();
        if self.places.iter().all(String::is_empty) {
            self.places = members.map(|field| field.member.place.to_string());
        }
        self
    }

    pub fn held_by(&mut self, sides: Sides, types: [&Type; 2]) {
        if self.reason.is_some() && self.holder.is_none() && !types[0].name.is_empty() {
            self.holder = Some(sides.alignments(types[0].title(), types.map(|ty| ty.align.bytes)));
        }
    }

    pub fn sentence(&self) -> String {
        match (&self.holder, &self.reason) {
            (Some(holder), Some(reason)) => format!("{holder}, because of {reason}"),
            _ => self.what.clone(),
        }
    }

    pub fn details(&self, root: &str, labels: &[String; 2]) -> Vec<String> {
        let mut lines = Vec::from_iter(self.holder.as_ref().map(|_| self.what.clone()));
        let places = match &self.places {
            [first, second] if first == second => Vec::from_iter((!first.is_empty()).then(|| first.clone())),
            both => both
                .iter()
                .zip(labels)
                .filter(|(it, _)| !it.is_empty())
                .map(|(it, label)| format!("{it} ({label})"))
                .collect(),
        };
        lines.extend((!places.is_empty()).then(|| format!("at {}", places.join(", "))));
        lines.extend((!self.path.is_empty()).then(|| format!("reached through {root}.{}", self.path)));
        lines.push(format!("fix: {}", self.fix));
        lines
    }
}

impl Sides<'_> {
    fn both(self, [first, second]: [impl std::fmt::Display; 2]) -> String {
        format!("{first} in {} and {second} in {}", self.labels[0], self.labels[1])
    }

    fn alignments(self, name: &str, bytes: [u64; 2]) -> String {
        format!("`{name}` is aligned to {}", self.both(bytes))
    }

    pub fn byte_order(self, targets: [Target; 2]) -> Cause {
        let what = format!("numbers are {}", self.both(targets.map(Target::byte_order)));
        Cause::new(
            what,
            "convert the records, with `stridepack layout convert` or external32",
            [&Place::default(); 2],
        )
    }

    pub fn alignment(self, types: [&Type; 2]) -> Cause {
        let (name, most) = (types[0].title(), types[0].align.bytes.max(types[1].align.bytes));
        let origin = |side: usize| match types[side].align.origin {
            Origin::Content => types[side].peeled().align.origin,
            origin => origin,
        };
        let (what, fix, reason) = if let Some(side) = (0..2).find(|&side| origin(side) == Origin::Packing) {
            let what = match origin(1 - side) {
                Origin::Packing => format!("`{name}` is packed to {}", self.both(types.map(|ty| ty.align))),
                _ => format!(
                    "`{name}` is packed in {} but not in {}",
                    self.labels[side],
                    self.labels[1 - side]
                ),
            };
            let fix = "pack it in both or in neither: look for a `#pragma pack` that is never popped, and for -fpack-struct";
            (what, fix.into(), None)
        } else if (0..2).any(|side| origin(side) == Origin::Attribute) {
            let what = format!("{}, by an attribute", self.alignments(name, types.map(|ty| ty.align.bytes)));
            (what, "give it the same alignment attribute in both builds".into(), None)
        } else {
            let vector = types.into_iter().find(|ty| ty.is_vector());
            let each = types.map(|ty| match ty.peeled().title() {
                same if same == name => format!("aligned to {}", ty.align.bytes),
                other => format!("{other}, aligned to {},", ty.align.bytes),
            });
            let fix = format!(
                "state the alignment, as in `_Alignas({most})` on the member, so that every build uses it"
            );
            let reason =
                vector.map_or_else(|| format!("`{name}`"), |ty| format!("the vector `{}`", ty.title()));
            (format!("`{name}` is {}", self.both(each)), fix, Some(reason))
        };
        Cause { reason, ..Cause::new(what, fix, places(types)).indirect() }
    }

    pub fn member_alignment(self, fields: [&Flat; 2]) -> Cause {
        let what = self.alignments(&fields[0].name, fields.map(|field| field.member.align));
        let fix = "give the member the same alignment or packing attribute in both builds";
        Cause::new(format!("{what}, by an attribute"), fix, member_places(fields)).indirect()
    }

    pub fn size(self, types: [&Type; 2]) -> Cause {
        let [first, second] = types.map(Type::peeled);
        let sizes = types.map(|ty| crate::show::counted(ty.size, "byte"));
        let is_same = types[0].name == types[1].name
            || first.align.origin == Origin::Target && is_c_long(first) && is_c_long(second);
        let (subject, fix) = match (&first.kind, &second.kind) {
            (Kind::Pointer, Kind::Pointer) => {
                ("a pointer".into(), "keep pointers out of shared records: store an index or a `uint64_t`")
            }
            (Kind::Number(Class::SignedEnum | Class::UnsignedEnum), _)
            | (_, Kind::Number(Class::SignedEnum | Class::UnsignedEnum)) => (
                format!("the enum `{}`", types[0].title()),
                "use -fshort-enums in both builds or in neither, or store it in an integer of fixed width",
            ),
            _ if is_same => (
                format!("`{}`", types[0].title()),
                "use a type of fixed width, such as `int64_t` or `double`",
            ),
            _ => return self.kind(types),
        };
        Cause::new(format!("{subject} is {}", self.both(sizes)), fix, places(types))
    }

    pub fn format(self, types: [&Type; 2], formats: [Float; 2]) -> Cause {
        let formats = formats.map(|format| match format {
            Float::Ieee => "an IEEE 754 binary number",
            Float::Bfloat => "a bfloat16",
            Float::X87 => "the x87's 80-bit number",
            Float::DoubleDouble => "a pair of doubles",
        });
        Cause::new(
            format!("`{}` is {}", types[0].title(), self.both(formats)),
            "use `double`, or convert the records",
            places(types),
        )
    }

    pub fn kind(self, types: [&Type; 2]) -> Cause {
        let each = types.map(|ty| {
            let under = Some(&ty.peeled().name).filter(|name| !name.is_empty() && **name != ty.name);
            let under = under.map(|name| format!("{name}, ")).unwrap_or_default();
            format!("`{}` ({under}{})", ty.title(), crate::show::counted(ty.size, "byte"))
        });
        Cause::new(format!("{UNNAMED} is {}", self.both(each)), SAME_DEFINITION, places(types))
    }

    pub fn width(self, fields: [&Flat; 2]) -> Cause {
        let widths = fields.map(|field| crate::show::counted(field.member.bits, "bit"));
        Cause::new(
            format!("`{}` has {}", fields[0].name, self.both(widths)),
            SAME_DEFINITION,
            member_places(fields),
        )
    }

    pub fn only_in(self, side: usize, holder: &Type, field: &Flat) -> Cause {
        let (mut places, label) = ([&Place(None); 2], &self.labels[side]);
        places[side] = &field.member.place;
        let (name, holder) = (&field.name, holder.title());
        let (what, fix) = match field.member.role {
            Role::VirtualTable => (
                format!("`{holder}` has a virtual table only in {label}"),
                "give it virtual functions in both builds or in neither",
            ),
            _ => (
                format!("`{holder}` has the member `{name}` ({}) only in {label}", field.member.ty.title()),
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
        let ([first, second], name) = (self.labels, types[0].title());
        Cause::new(
            format!("in `{name}`, `{early}` lies before `{late}` in {first} and after it in {second}"),
            fix,
            places(types),
        )
    }

    /// For a change that nothing described accounts for.
    pub fn padding(self, types: [&Type; 2], before: Option<[&Flat; 2]>) -> Cause {
        let fix = "look for an unnamed bit-field, packing or an alignment attribute that only one build has, and for -mms-bitfields";
        let (name, sizes) = (types[0].title(), types.map(|ty| ty.size));
        match before {
            Some(fields) => {
                let offsets = self.both(fields.map(Flat::position));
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

/// GCC and Clang spell these differently.
fn is_c_long(ty: &Type) -> bool {
    ty.name.split(' ').any(|word| word == "long")
}

fn places(types: [&Type; 2]) -> [&Place; 2] {
    types.map(|ty| &ty.place)
}

fn member_places<'a>(fields: [&Flat<'a>; 2]) -> [&'a Place; 2] {
    fields.map(|field| &field.member.place)
}
