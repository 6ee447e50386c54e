//! Seeded C structs, with code by which a compiler states their layout.

const INTEGERS: [(&str, u32); 7] = [
    ("signed char", 8),
    ("unsigned char", 8),
    ("short", 16),
    ("int", 32),
    ("unsigned", 32),
    ("long long", 64),
    ("unsigned long long", 64),
];
const OTHERS: [&str; 7] = ["char", "long", "float", "double", "long double", "_Bool", "double _Complex"];
const EXOTIC: [&str; 9] = [
    "void *",
    "enum mood",
    "pair",
    "quad",
    "wide",
    "float _Complex",
    "_Atomic long long",
    "loose",
    "callback",
];

const PRELUDE: &str = "enum mood { LOW, HIGH };
typedef float pair __attribute__((vector_size(8)));
typedef int quad __attribute__((vector_size(16)));
typedef double wide __attribute__((vector_size(32)));
typedef long long loose __attribute__((aligned(2)));
typedef void (*callback)(int);
";

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Plain,
    BitField,
    Flexible,
}

pub struct Record {
    pub name: String,
    /// With its keyword.
    pub spelling: String,
    pub members: Vec<(String, Shape)>,
    /// The declaration of each member at the top level, by name.
    pub declarations: Vec<(String, String)>,
    /// Whether it is free, at every level, of what DWARF cannot show.
    pub is_evident: bool,
    has_attributes: bool,
    is_open_ended: bool,
}

pub struct Header {
    pub text: String,
    pub records: Vec<Record>,
}

impl Header {
    /// `is_portable` keeps to what can be converted.
    pub fn random(seed: u64, count: usize, is_portable: bool) -> Self {
        let (mut rng, mut header) =
            (fastrand::Rng::with_seed(seed), Self { text: PRELUDE.into(), records: Vec::new() });
        for number in 0..count {
            header.add(&mut rng, number, is_portable);
        }
        header
    }

    fn add(&mut self, rng: &mut fastrand::Rng, number: usize, is_portable: bool) {
        let keyword = if !is_portable && rng.u8(..8) == 0 { "union" } else { "struct" };
        let name = format!("s{number}");
        let mut record = Record {
            spelling: format!("{keyword} {name}"),
            name,
            members: Vec::new(),
            declarations: Vec::new(),
            is_evident: true,
            has_attributes: false,
            is_open_ended: false,
        };
        let mut body = String::new();
        for _ in 0..rng.usize(1..9) {
            let declaration = self.member(rng, &mut record, is_portable, 0);
            record.declarations.push((record.members.last().unwrap().0.clone(), declaration.clone()));
            body += &declaration;
        }
        if !is_portable && keyword == "struct" && rng.u8(..10) == 0 {
            let declaration = format!("{} rest[]; ", rng.choice(OTHERS).unwrap());
            body += &declaration;
            record.declarations.push(("rest".into(), declaration));
            record.members.push(("rest".into(), Shape::Flexible));
            record.is_open_ended = true;
        }
        let (pack, align) = (1 << rng.u8(..3), 1 << rng.u8(..8));
        let (before, attribute, after) = match rng.u8(..14) {
            0 => (String::new(), "__attribute__((packed))".into(), ""),
            1 => (format!("#pragma pack(push, {pack})\n"), String::new(), "\n#pragma pack(pop)"),
            2 => (String::new(), format!("__attribute__((aligned({align})))"), ""),
            3 => (String::new(), format!("__attribute__((packed, aligned({pack})))"), ""),
            _ => Default::default(),
        };
        record.has_attributes = !before.is_empty() || !attribute.is_empty();
        record.is_evident &= !record.has_attributes;
        self.text += &format!("{before}{} {{ {body}}} {attribute};{after}\n", record.spelling);
        self.records.push(record);
    }

    fn member(&self, rng: &mut fastrand::Rng, record: &mut Record, is_portable: bool, depth: u8) -> String {
        let name = format!("m{}", record.members.len());
        let (integer, bits) = rng.choice(INTEGERS).unwrap();
        let inner = rng.choice(&self.records).filter(|inner| !inner.is_open_ended && inner.members.len() < 5);
        let ty = match (rng.u8(..16), inner) {
            (0 | 1, _) => {
                let unnamed =
                    if rng.u8(..6) == 0 { format!("{integer} : {}; ", rng.u32(..4)) } else { String::new() };
                record.is_evident &= unnamed.is_empty();
                record.members.push((name.clone(), Shape::BitField));
                return format!("{unnamed}{integer} {name} : {}; ", rng.u32(1..bits));
            }
            (2, _) if depth < 2 => {
                let keyword = if is_portable || rng.bool() { "struct" } else { "union" };
                let body: String =
                    (0..rng.u8(1..4)).map(|_| self.member(rng, record, is_portable, depth + 1)).collect();
                return format!("{keyword} {{ {body}}}; ");
            }
            (3 | 4, Some(inner)) => {
                record.is_evident &= inner.is_evident;
                &inner.spelling
            }
            (5 | 6, _) if !is_portable => rng.choice(EXOTIC).unwrap(),
            (7..=10, _) => rng.choice(OTHERS).unwrap(),
            _ => integer,
        };
        let lengths: String =
            (0..rng.u8(..8).saturating_sub(5)).map(|_| format!("[{}]", rng.u8(1..4))).collect();
        let attribute = match rng.u8(..30) {
            0 => format!(" __attribute__((aligned({})))", 1 << rng.u8(..7)),
            1 => " __attribute__((packed))".into(),
            _ => String::new(),
        };
        // On i386, GCC aligns a struct that is just one atomic as a plain number, and before DWARF 5 it hides atomics.
        record.is_evident &= !attribute.contains("packed") && !ty.contains("_Atomic");
        record.members.push((name.clone(), Shape::Plain));
        format!("{ty} {name}{lengths}{attribute}; ")
    }

    /// A constant of sizes and offsets for each record, and one with each bit-field set.
    pub fn truth(&self) -> String {
        let mut text = self.text.clone();
        for Record { name, spelling: ty, members, .. } in &self.records {
            // The alignment is the one that it has as a member.
            let mut numbers = format!("sizeof({ty}), __builtin_offsetof(struct in_{name}, it)");
            for (member, shape) in members {
                match shape {
                    Shape::Plain => {
                        numbers +=
                            &format!(", __builtin_offsetof({ty}, {member}), sizeof((({ty} *)0)->{member})")
                    }
                    Shape::Flexible => numbers += &format!(", __builtin_offsetof({ty}, {member}), 0"),
                    Shape::BitField => {
                        text += &format!("const {ty} {name}_{member} = {{ .{member} = -1 }};\n")
                    }
                }
            }
            text += &format!("struct in_{name} {{ char before; {ty} it; }};\n{ty} use_{name};\n");
            text += &format!("const unsigned truth_{name}[] = {{ {numbers} }};\n");
        }
        text
    }

    /// The records for which advice can be tried, by declaring their members in another order.
    pub fn reorderable(&self) -> impl Iterator<Item = &Record> {
        self.records
            .iter()
            .filter(|record| record.is_evident && record.declarations.iter().all(|(_, it)| !it.contains('{')))
    }
}
