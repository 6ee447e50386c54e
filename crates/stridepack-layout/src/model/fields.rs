//! Flattens a record into the members that source code can name directly.

use std::ops::Range;

use foldhash::HashSet;

use super::{Declared, Language, MAX_MEMBERS, Member, RecordKind, Role, Type};
use crate::stack::with_stack_for_depth;

/// A member of a record, or of its bases or anonymous members.
#[derive(Clone)]
pub struct FlatMember<'a> {
    /// The member's name, qualified by its base class if another member hides it.
    pub name: String,
    /// The offset in bits from the start of the outermost record.
    pub start: u64,
    pub member: &'a Member,
    /// Whether it shares its bytes with others, in an anonymous union.
    pub is_alternative: bool,
    /// Whether it comes from a base class.
    pub is_inherited: bool,
    /// Whether it, or anything through which it is reached, is private or protected.
    pub is_private: bool,
}

impl<'a> FlatMember<'a> {
    /// A member of a record that starts at bit `origin`.
    pub fn new(member: &'a Member, origin: u64) -> Self {
        Self {
            // Compilers name the virtual table pointer differently, so give it one name.
            name: if member.role == Role::VirtualTable { "_vptr" } else { member.display_name() }.into(),
            start: origin + member.start,
            member,
            is_alternative: false,
            is_inherited: member.role == Role::Base,
            is_private: member.declared == Declared::Private,
        }
    }

    /// The key that pairs it with a member of another build. Fortran's names are case-insensitive.
    pub fn key(&self, languages: [Language; 2]) -> String {
        if languages.contains(&Language::Fortran) { self.name.to_lowercase() } else { self.name.clone() }
    }

    pub fn end(&self) -> u64 {
        self.start + self.member.bits
    }

    /// The bytes that it touches.
    pub fn bytes(&self) -> Range<u64> {
        self.start / 8..self.end().div_ceil(8)
    }

    /// Its offset as shown in reports: `byte`, or `byte:bit` for a bit-field.
    pub fn position(&self) -> String {
        match self.member.role {
            Role::BitField => format!("{}:{}", self.start / 8, self.start % 8),
            _ => (self.start / 8).to_string(),
        }
    }

    /// Its size as shown in reports: bytes, or `:bits` for a bit-field.
    pub fn width(&self) -> String {
        match self.member.role {
            Role::BitField => format!(":{}", self.member.bits),
            _ => (self.member.bits / 8).to_string(),
        }
    }
}

impl Type {
    /// Its members, with base classes and anonymous members replaced by their own members. No two have the same name.
    pub fn fields(&self) -> Vec<FlatMember<'_>> {
        self.flattened(|member| member.name.is_empty())
    }

    /// As [`fields`](Self::fields), but also flattens the named members that bindgen generates for bases and anonymous
    /// members.
    pub fn fields_as_in_c(&self) -> Vec<FlatMember<'_>> {
        if self.complexity.members > MAX_MEMBERS {
            return self.fields();
        }
        self.flattened(|member| {
            let stem = member.name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '_');
            member.name.is_empty() || matches!(stem, "__bindgen_anon" | "_base")
        })
    }

    fn flattened(&self, is_opened: fn(&Member) -> bool) -> Vec<FlatMember<'_>> {
        let mut found = Vec::new();
        with_stack_for_depth(self.complexity.depth, || self.flatten_into(None, is_opened, &mut found));
        let mut taken = HashSet::default();
        // Go backwards, so that a derived class's member, which comes after those of its bases, keeps the plain name.
        for (position, (owner, field)) in found.iter_mut().enumerate().rev() {
            if !taken.insert(field.name.clone()) {
                field.name = format!("{}::{}", crate::name::unqualified(owner), field.name);
                if !taken.insert(field.name.clone()) {
                    field.name = format!("{}#{position}", field.name);
                }
            }
        }
        found.into_iter().map(|(_, field)| field).collect()
    }

    /// `holder` is the base or anonymous member of this type that is being flattened, or `None` for the outermost
    /// record.
    fn flatten_into<'a>(
        &'a self,
        holder: Option<&FlatMember>,
        is_opened: fn(&Member) -> bool,
        found: &mut Vec<(&'a str, FlatMember<'a>)>,
    ) {
        for member in self.members() {
            let mut field = FlatMember::new(member, holder.map_or(0, |holder| holder.start));
            field.is_alternative = self.record_kind() != Some(RecordKind::Struct);
            if let Some(holder) = holder {
                field.is_alternative |= holder.is_alternative;
                field.is_inherited |= holder.is_inherited;
                field.is_private |= holder.is_private;
            }
            if is_opened(member) && member.ty.record_kind().is_some() {
                member.ty.flatten_into(Some(&field), is_opened, found);
            } else if !member.name.is_empty() || member.role != Role::BitField {
                found.push((self.display_name(), field));
            }
        }
    }
}
