//! The text that explains each kind of difference, and suggests a fix.

use crate::model::{
    AlignmentSource, Class, FlatMember, Float, Kind, Language, Role, SourceLocation, Target, Type,
};

/// A placeholder in a sentence, replaced once the member that it is about is known.
const PLACEHOLDER: &str = "the type";
const SAME_DEFINITION: &str =
    "give both builds the same definition: look for an #if, and for macros that their flags set";

/// One reason why two layouts differ.
#[derive(Clone, Debug)]
pub struct Cause {
    pub what: String,
    fix: String,
    places: [String; 2],
    /// The member through which it was first reached.
    pub path: String,
    /// Whether it matters only if it moves a member, as a difference in alignment does.
    pub is_indirect: bool,
    /// A sentence about the innermost named record whose alignment it changes.
    holder: Option<String>,
    /// The words that follow "because of" after that sentence.
    reason: Option<String>,
}

/// The names and languages of the two builds. Its methods make each kind of [`Cause`].
#[derive(Clone, Copy)]
pub struct BuildPair<'a> {
    pub labels: &'a [String; 2],
    pub languages: [Language; 2],
}

impl Cause {
    fn new(what: String, fix: impl Into<String>, places: [&SourceLocation; 2]) -> Self {
        let places = places.map(SourceLocation::to_string);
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

    /// Restates a cause inside a member's type as one in the record that has the member.
    pub fn via_member(mut self, members: [&FlatMember; 2]) -> Self {
        if let Some(rest) = self.what.strip_prefix(PLACEHOLDER) {
            self.what = format!("`{}`{rest}", members[0].name);
        }
        self.path = [&*members[0].name, &self.path].join(".").trim_end_matches('.').into();
        if self.places.iter().all(String::is_empty) {
            self.places = members.map(|field| field.member.place.to_string());
        }
        self
    }

    /// Notes that the cause changes the alignment of these records, unless an inner record is noted already.
    pub fn note_enclosing_record(&mut self, builds: BuildPair, types: [&Type; 2]) {
        if self.reason.is_some() && self.holder.is_none() && !types[0].name.is_empty() {
            self.holder = Some(builds.alignments(types[0].display_name(), types.map(|ty| ty.align.bytes)));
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

impl BuildPair<'_> {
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
                _ => format!(
                    "`{name}` is packed in {} but not in {}",
                    self.labels[side],
                    self.labels[1 - side]
                ),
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

    pub fn format(self, types: [&Type; 2], formats: [Float; 2]) -> Cause {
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
        let (mut places, label) = ([&SourceLocation(None); 2], &self.labels[side]);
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
        let ([first, second], name) = (self.labels, types[0].display_name());
        Cause::new(
            format!("in `{name}`, `{early}` lies before `{late}` in {first} and after it in {second}"),
            fix,
            places(types),
        )
    }

    /// For a change of offset or size that nothing in the DWARF explains.
    pub fn padding(self, types: [&Type; 2], before: Option<[&FlatMember; 2]>) -> Cause {
        let fix = "look for an unnamed bit-field, packing or an alignment attribute that only one build has, and for -mms-bitfields";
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

fn places(types: [&Type; 2]) -> [&SourceLocation; 2] {
    types.map(|ty| &ty.place)
}

fn member_places<'a>(fields: [&FlatMember<'a>; 2]) -> [&'a SourceLocation; 2] {
    fields.map(|field| &field.member.place)
}
