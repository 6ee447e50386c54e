//! Reads what a C++ class's member functions mean for its callers: its virtual table, and how it is passed.

use super::common::{EntryRef, ReadResult};
use super::entry::Entry;
use super::reader::Reader;
use super::unit::{Unit, is_record};
use crate::model::VirtualFunction;

#[derive(Default)]
pub struct Methods {
    pub virtual_functions: Vec<VirtualFunction>,
    /// Whether a destructor, a copy constructor or a move constructor is user-provided: neither deleted nor defaulted
    /// in the class.
    has_user_provided: bool,
    /// Whether a copy constructor, a move constructor or a move assignment is declared. The class then has no usable
    /// implicit copy or move constructor.
    suppresses_implicit: bool,
    has_defaulted_constructor: bool,
}

impl Methods {
    /// The Itanium C++ ABI's "non-trivial for the purposes of calls", apart from what bases and members add. Clang
    /// states the answer, and GCC does not.
    pub fn force_passing_by_reference(&self) -> bool {
        self.has_user_provided
            || !self.virtual_functions.is_empty()
            || self.suppresses_implicit && !self.has_defaulted_constructor
    }
}

impl<'a> Reader<'a> {
    pub fn method(
        &mut self,
        unit: &Unit<'a>,
        class: &Entry,
        method: &Entry,
        methods: &mut Methods,
    ) -> ReadResult<()> {
        // Skip implicit member functions: DWARF lists them only where they are used, and their effect follows from the
        // bases and members.
        if method.is_artificial {
            return Ok(());
        }
        let is_user_provided = !method.is_deleted && !method.is_defaulted_in_class;
        let is_destructor = method.name.starts_with(b"~");
        methods.has_user_provided |= is_destructor && is_user_provided;
        if method.is_virtual {
            methods.virtual_functions.push(self.virtual_function(unit, method, is_destructor)?);
        }
        let is_constructor = class.name.split(|&byte| byte == b'<').next() == Some(method.name);
        if is_constructor && self.reference_to_own_class(unit, class, method)?.is_some() {
            methods.suppresses_implicit = true;
            methods.has_user_provided |= is_user_provided;
            methods.has_defaulted_constructor |= method.is_defaulted_in_class && !method.is_deleted;
        } else if method.name == b"operator=" {
            let reference = self.reference_to_own_class(unit, class, method)?;
            methods.suppresses_implicit |= reference == Some(gimli::DW_TAG_rvalue_reference_type);
        }
        Ok(())
    }

    fn virtual_function(
        &mut self,
        unit: &Unit<'a>,
        method: &Entry,
        is_destructor: bool,
    ) -> ReadResult<VirtualFunction> {
        if is_destructor {
            return Ok(VirtualFunction { name: method.name(), slot: None, signature: Default::default() });
        }
        let (mut parameters, mut qualifier) = (Vec::new(), "");
        unit.each_child(method, &[gimli::DW_TAG_formal_parameter], |parameter| {
            if !parameter.is_artificial {
                parameters.extend(parameter.ty.map(|ty| self.name(ty)).transpose()?);
            } else if let Some(this) = self.unqualified(parameter.ty)? {
                let object = self.entry(this.at)?.1.ty;
                qualifier =
                    if self.unqualified(object)?.is_some_and(|it| it.is_const) { " const" } else { "" };
            }
            Ok(())
        })?;
        let name = format!("{}({}){qualifier}", method.name(), parameters.join(", "));
        Ok(VirtualFunction { name, slot: method.slot, signature: self.signature(unit, method)? })
    }

    /// The kind of reference, if the method's only parameter is a reference to its class.
    fn reference_to_own_class(
        &mut self,
        unit: &Unit<'a>,
        class: &Entry,
        method: &Entry,
    ) -> ReadResult<Option<gimli::DwTag>> {
        let mut parameters = Vec::new();
        unit.each_child(method, &[gimli::DW_TAG_formal_parameter], |parameter| {
            parameters.extend((!parameter.is_artificial).then_some(parameter.ty));
            Ok(())
        })?;
        let [parameter] = parameters[..] else { return Ok(None) };
        let references = [gimli::DW_TAG_reference_type, gimli::DW_TAG_rvalue_reference_type];
        let Some(reference) = self.unqualified(parameter)?.filter(|it| references.contains(&it.tag)) else {
            return Ok(None);
        };
        let target = self.entry(reference.at)?.1.ty;
        let Some(target) = self.unqualified(target)?.filter(|it| is_record(it.tag)) else { return Ok(None) };
        let own_name = self.name(EntryRef { unit: unit.number, offset: class.offset })?;
        Ok((self.name(target.at)? == own_name).then_some(reference.tag))
    }
}
