//! One thing is changed in each of many random records. `diff` must see a difference exactly where a program does.

use std::collections::HashMap;

use fastrand::Rng;

use crate::workshop::{Workshop, has};

const RECORDS: usize = 336;
const INTEGERS: [&str; 8] =
    ["signed char", "unsigned char", "short", "unsigned short", "int", "unsigned", "long", "long long"];
const OTHERS: [&str; 5] = ["char", "BOOL", "float", "double", "unsigned long"];
const PRELUDE: &str = "#ifdef __cplusplus
#define BOOL bool
struct first { short x; }; struct second { short y; char z; second(); };
#else
#define BOOL _Bool
#endif
struct inner { char tag; int value; };
";

/// Stores a value in a record of zeros, and prints the bytes and what is read back.
const PROBE: &str = r#"#include <stdio.h>
#include <string.h>
#include "records.h"
static unsigned char room[4096] __attribute__((aligned(128)));
#define STORE(record, member, value) { \
    struct record *it = (struct record *)memset(room, 0, sizeof room); \
    it->member = value; \
    printf(" %g:", (double)it->member); \
    for (size_t i = 0; i < sizeof *it; i++) printf("%x.", room[i]); }
#define NUMBER(type) printf(" %zu %g %g", sizeof(type), (double)(type)-1, (double)(type)2.5);
#define PLACE(record, member) printf(" @%zu", __builtin_offsetof(struct record, member));
#define SLOT(method) { auto pointer = method; long slot; memcpy(&slot, &pointer, sizeof slot); printf(" %ld", slot); }
int main(void) {
"#;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mutation {
    Nothing,
    Type,
    Width,
    Order,
    Packing,
    Alignment,
    ByteOrder,
    Enumerator,
    Bases,
    /// A member is renamed, and may also get another type.
    Name,
    Pointee,
    Signature,
    VirtualOrder,
    Passing,
}

/// `@` stands for the class.
const SPECIAL_MEMBERS: [&str; 7] = [
    "",
    "~@() {}",
    "~@() = default;",
    "@(const @ &) {}",
    "@(const @ &) = default;",
    "@(const @ &) = delete;",
    "@() {}",
];

#[derive(Clone)]
enum Form {
    Number(&'static str),
    BitField(&'static str, u8),
    Array(&'static str, [u8; 2]),
    Enum,
    Inner,
    Pointer(&'static str),
    /// A pointer to a node, which points back to the record and holds this number.
    Cycle(&'static str),
    /// The result, and then the parameters.
    Callback(Vec<&'static str>),
}

#[derive(Clone)]
struct Member {
    number: usize,
    name: String,
    form: Form,
    attribute: String,
}

#[derive(Clone)]
struct Record {
    name: String,
    members: Vec<Member>,
    enumerators: Vec<i32>,
    attributes: Vec<String>,
    /// For C++.
    bases: Vec<&'static str>,
    virtual_functions: Vec<&'static str>,
    special_member: Option<&'static str>,
}

fn number(rng: &mut Rng) -> &'static str {
    rng.choice(INTEGERS.into_iter().chain(OTHERS).collect::<Vec<_>>()).unwrap()
}

impl Record {
    fn random(rng: &mut Rng, name: String, is_cxx: bool) -> Self {
        let mut member = |position| {
            let form = match rng.u8(..12) {
                0 => Form::BitField(rng.choice(INTEGERS).unwrap(), rng.u8(1..8)),
                1 => Form::Array(number(rng), [rng.u8(1..4), rng.u8(1..4)]),
                2 => Form::Enum,
                3 => Form::Inner,
                4 => Form::Pointer(number(rng)),
                5 => Form::Cycle(number(rng)),
                6 | 7 => Form::Callback((0..rng.u8(1..4)).map(|_| number(rng)).collect()),
                _ => Form::Number(number(rng)),
            };
            Member { number: position, name: format!("m{position}"), form, attribute: String::new() }
        };
        let mut members: Vec<_> = (0..6).map(&mut member).collect();
        members.truncate(rng.usize(1..7));
        let bases = ["first", "second"].into_iter().filter(|_| is_cxx && rng.bool()).collect();
        let virtual_functions =
            if is_cxx && rng.u8(..3) == 0 { vec!["open", "close", "reset"] } else { Vec::new() };
        let special_member = is_cxx.then(|| rng.choice(SPECIAL_MEMBERS).unwrap());
        Self {
            name,
            members,
            enumerators: vec![0, 1, 7],
            attributes: Vec::new(),
            bases,
            virtual_functions,
            special_member,
        }
    }

    fn mutated(mut self, rng: &mut Rng, mutation: Mutation) -> Self {
        let [mut chosen, other] = [(); 2].map(|()| rng.usize(..self.members.len()));
        let is_suited = |member: &Member| match member.form {
            Form::Pointer(_) | Form::Cycle(_) => mutation == Mutation::Pointee,
            Form::Callback(_) => mutation == Mutation::Signature,
            Form::Number(_) => mutation == Mutation::Name,
            _ => false,
        };
        chosen = self.members.iter().position(is_suited).unwrap_or(chosen);
        let (member, aligned) = (&mut self.members[chosen], format!("aligned({})", 1 << rng.u8(..6)));
        match (mutation, &mut member.form) {
            (Mutation::Type, Form::BitField(ty, _)) => *ty = rng.choice(INTEGERS).unwrap(),
            (Mutation::Type | Mutation::Width, Form::Number(ty)) | (Mutation::Type, Form::Array(ty, _)) => {
                *ty = number(rng)
            }
            (Mutation::Width, Form::BitField(_, bits)) => *bits += 1,
            (Mutation::Width, Form::Array(_, lengths)) if rng.bool() => lengths.reverse(),
            (Mutation::Width, Form::Array(_, lengths)) => lengths[1] += 1,
            (Mutation::Order, _) => self.members.swap(chosen, other),
            (Mutation::Packing, _) if rng.bool() => member.attribute = "packed".into(),
            (Mutation::Packing, _) => self.attributes.push("packed".into()),
            (Mutation::Alignment, Form::Number(_) | Form::Inner) => member.attribute = aligned,
            (Mutation::Alignment, _) => self.attributes.push(aligned),
            (Mutation::ByteOrder, _) => self.attributes.push("scalar_storage_order(\"big-endian\")".into()),
            (Mutation::Enumerator, _) if rng.bool() => self.enumerators.push(9),
            (Mutation::Enumerator, _) => self.enumerators[rng.usize(..3)] -= 1,
            (Mutation::Name, form) => {
                member.name = "renamed".into();
                if let Form::Number(ty) = form {
                    *ty = number(rng);
                }
            }
            (Mutation::Pointee, Form::Pointer(ty) | Form::Cycle(ty)) => *ty = number(rng),
            (Mutation::Signature, Form::Callback(types)) => match rng.usize(..=types.len()) {
                at if at < types.len() => types[at] = number(rng),
                _ => types.push(number(rng)),
            },
            (Mutation::VirtualOrder, _) => rng.shuffle(&mut self.virtual_functions),
            (Mutation::Passing, _) => self.special_member = rng.choice(SPECIAL_MEMBERS),
            (Mutation::Bases, _) => self.bases.reverse(),
            _ => {}
        }
        self
    }

    fn declaration(&self) -> String {
        let name = &self.name;
        let values: String =
            self.enumerators.iter().enumerate().map(|(at, it)| format!("{name}_{at} = {it}, ")).collect();
        let mut nodes = String::new();
        let member = |Member { number, name: own, form, attribute }: &Member| {
            let declarator = match form {
                Form::Number(ty) => format!("{ty} {own}"),
                Form::BitField(ty, bits) => format!("{ty} {own} : {bits}"),
                Form::Array(ty, [rows, columns]) => format!("{ty} {own}[{rows}][{columns}]"),
                Form::Enum => format!("enum {name}_kind {own}"),
                Form::Inner => format!("struct inner {own}"),
                Form::Pointer(ty) => format!("{ty} *{own}"),
                Form::Cycle(ty) => {
                    nodes += &format!("struct {name}_{number}_node {{ struct {name} *back; {ty} value; }}; ");
                    format!("struct {name}_{number}_node *{own}")
                }
                Form::Callback(types) if types.len() == 1 => format!("{} (*{own})(void)", types[0]),
                Form::Callback(types) => format!("{} (*{own})({})", types[0], types[1..].join(", ")),
            };
            format!("{declarator} __attribute__(({attribute})); ")
        };
        let body: String = self.members.iter().map(member).collect();
        let bases =
            if self.bases.is_empty() { String::new() } else { format!(": {}", self.bases.join(", ")) };
        let mut method: String =
            self.virtual_functions.iter().map(|it| format!("virtual void {it}(); ")).collect();
        method += &self.special_member.unwrap_or_default().replace('@', name);
        let attributes = self.attributes.join(", ");
        format!(
            "enum {name}_kind {{ {values}}}; struct __attribute__(({attributes})) {name} {bases} {{ {body}{method} }}; {nodes}\n"
        )
    }

    /// Statements that print one line, with all that a program can see of the record.
    fn probe(&self) -> String {
        let name = &self.name;
        let mut members: Vec<_> = self.members.iter().collect();
        members.sort_by_key(|member| member.number);
        let mut stores = Vec::new();
        let mut numbers = |place: String| {
            stores.extend(["-1", "0x0102030405060706", "2"].map(|it| (place.clone(), it.to_string())))
        };
        let (mut enums, mut calls) = (Vec::new(), String::new());
        for Member { name: own, form, .. } in members {
            match form {
                Form::Number(_) | Form::BitField(..) => numbers(own.clone()),
                Form::Array(_, [rows, columns]) => {
                    (0..*rows).for_each(|row| numbers(format!("{own}[{row}][{}]", columns - 1)));
                }
                Form::Inner => numbers(format!("{own}.value")),
                Form::Enum => {
                    enums.extend((0..self.enumerators.len()).map(|at| (own.clone(), format!("{name}_{at}"))))
                }
                Form::Pointer(ty) | Form::Cycle(ty) => calls += &format!("PLACE({name}, {own}) NUMBER({ty})"),
                Form::Callback(types) => {
                    calls += &format!("PLACE({name}, {own})");
                    calls.extend(types.iter().map(|ty| format!("NUMBER({ty})")));
                }
            }
        }
        let mut functions = self.virtual_functions.clone();
        functions.sort_unstable();
        calls.extend(functions.iter().map(|it| format!("SLOT(&{name}::{it})")));
        if self.special_member.is_some() {
            calls += &format!("printf(\" %d\", (int)__is_trivially_constructible({name}, const {name} &));");
        }
        for (base, member) in [("first", "x"), ("second", "y")] {
            self.bases.contains(&base).then(|| numbers(member.into()));
        }
        let stores: String = stores
            .iter()
            .chain(&enums)
            .map(|(place, value)| format!("STORE({name}, {place}, {value})"))
            .collect();
        format!(
            "printf(\"\\n{name} %zu %zu\", sizeof(struct {name}), __alignof__(struct {name})); {stores}{calls}\n"
        )
    }
}

/// Returns, for each kind of mutation, how many were visible and how many were not.
fn hold(compiler: &str, seed: u64) -> HashMap<String, [u32; 2]> {
    use Mutation::*;
    let (mut rng, is_cxx) = (Rng::with_seed(seed), compiler.contains("++"));
    let mut kinds =
        vec![Nothing, Type, Type, Width, Order, Packing, Alignment, Enumerator, Name, Pointee, Signature];
    kinds.extend(if is_cxx { &[Bases, VirtualOrder, Passing][..] } else { &[ByteOrder] });
    let mutations: Vec<_> = kinds.into_iter().cycle().take(RECORDS).collect();
    let originals: Vec<_> =
        (0..mutations.len()).map(|at| Record::random(&mut rng, format!("s{at}"), is_cxx)).collect();
    let mutants: Vec<_> =
        originals.iter().zip(&mutations).map(|(it, &kind)| it.clone().mutated(&mut rng, kind)).collect();
    let [(old, seen_before), (new, seen_after)] = [&originals, &mutants].map(|records| {
        let shop = Workshop::new();
        shop.write(
            "records.h",
            PRELUDE.to_string() + &records.iter().map(Record::declaration).collect::<String>(),
        );
        shop.write(
            "probe.c",
            PROBE.to_string() + &records.iter().map(Record::probe).collect::<String>() + "}",
        );
        let seen = shop
            .run(&format!("{compiler} -w -x {} probe.c -o probe; ./probe", if is_cxx { "c++" } else { "c" }));
        let layouts = shop.source(compiler, "records.h").layouts().unwrap();
        let by_name: HashMap<_, _> = layouts.into_iter().map(|it| (it.name().to_string(), it)).collect();
        (by_name, seen.lines().skip(1).map(String::from).collect::<Vec<_>>())
    });
    let mut counts = HashMap::<_, [u32; 2]>::new();
    for (at, (original, mutant)) in originals.iter().zip(&mutants).enumerate() {
        let (is_visible, difference) =
            (seen_before[at] != seen_after[at], old[&original.name].diff(&new[&original.name]));
        assert_eq!(
            difference.is_some(),
            is_visible,
            "{compiler}, seed {seed}:\n{}{}{:?}",
            original.declaration(),
            mutant.declaration(),
            difference.map(|it| it.causes())
        );
        counts.entry(format!("{:?}", mutations[at])).or_default()[usize::from(!is_visible)] += 1;
    }
    counts
}

#[test]
fn a_difference_is_found_exactly_where_a_program_sees_one() {
    let seeds = std::env::var("STRIDEPACK_TEST_CASES")
        .map_or(1, |cases| cases.parse::<u64>().unwrap().div_ceil(RECORDS as u64));
    for compiler in ["gcc", "clang", "g++", "clang++"].into_iter().filter(|it| has(&[it])) {
        for (kind, [visible, invisible]) in (0..seeds).flat_map(|seed| hold(compiler, seed)) {
            // Clang ignores `scalar_storage_order`.
            let is_inert = kind == "Nothing" || kind == "ByteOrder" && compiler == "clang";
            assert!(
                if is_inert { visible == 0 && invisible > 0 } else { visible > 0 || seeds > 1 },
                "{compiler}: {kind}"
            );
        }
    }
}
