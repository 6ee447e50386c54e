//! What a pointer points to, and how functions are called.
//!
//! Behind a pointer, a named record is only declared: it is a [`Kind::Unknown`] with the record's name, which
//! `Definitions` looks up. That keeps types free of cycles, and equal in every unit whether it defines the record or not.

use super::{Kind, Type, TypeRef};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Pointee {
    Data(TypeRef),
    Function(Signature),
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    /// `None` for `void`.
    pub result: Option<TypeRef>,
    /// Without `this`.
    pub parameters: Vec<TypeRef>,
    pub is_variadic: bool,
    /// Empty for the target's C convention.
    pub convention: String,
}

/// A virtual function that a class declares or overrides.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct VirtualFunction {
    /// With its parameters, which tell overloads apart.
    pub name: String,
    /// Its index in the class's primary virtual table. DWARF gives none for a destructor.
    pub slot: Option<u32>,
    pub signature: Signature,
}

impl Signature {
    pub fn types(&self) -> impl Iterator<Item = &TypeRef> {
        self.result.iter().chain(&self.parameters)
    }

    /// False for C's `f()`, which says nothing of its parameters.
    pub fn has_prototype(&self) -> bool {
        !(self.is_variadic && self.parameters.is_empty())
    }
}

impl Type {
    /// The types that it points to, and those in the signatures of its virtual functions.
    pub fn referents(&self) -> impl Iterator<Item = &TypeRef> {
        let (data, function) = match &self.meaning.pointee {
            Some(Pointee::Data(ty)) => (Some(ty), None),
            Some(Pointee::Function(signature)) => (None, Some(signature)),
            None => (None, None),
        };
        let signatures = self.meaning.virtual_functions.iter().map(|it| &it.signature).chain(function);
        signatures.flat_map(Signature::types).chain(data)
    }

    /// Whether a Rust type stands for an opaque C type: it is zero-sized, or has only bindgen's `_address` member.
    pub fn is_opaque_in_rust(&self) -> bool {
        self.is_known() && self.size == 0 || matches!(self.members(), [only] if only.name == "_address")
    }

    /// Whether the build gives its name and nothing else.
    pub fn is_only_declared(&self) -> bool {
        self.kind == Kind::Unknown && self.meaning.format.is_empty()
    }
}

impl TypeRef {
    /// As [`Type::without_aliases`], but shared.
    pub fn aliased(&self) -> &Self {
        let mut ty = self;
        while let Kind::Alias(inner) = &ty.kind {
            ty = inner;
        }
        ty
    }
}
