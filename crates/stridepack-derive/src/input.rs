//! Reads a struct and its `#[stridepack]` attributes.

use syn::meta::ParseNestedMeta;
use syn::{Attribute, Data, DeriveInput, Error, Member, Path, PathArguments, Result, Type, parse_quote};

pub struct Record<'a> {
    pub input: &'a DeriveInput,
    /// `Self`, or the type named by `remote`. Generic arguments are written `::<T>`, so it is valid in a pattern too.
    pub described: Path,
    pub is_stand_in: bool,
    /// The fields without `#[stridepack(skip)]`.
    pub fields: Vec<Field>,
}

pub struct Field {
    pub member: Member,
    pub declared: Type,
    /// The type whose `Pack` gives the field's datatype: the one named by `with`, or else the declared type.
    pub describer: Type,
}

fn each_option(attributes: &[Attribute], mut read: impl FnMut(ParseNestedMeta) -> Result<()>) -> Result<()> {
    attributes
        .iter()
        .filter(|each| each.path().is_ident("stridepack"))
        .try_for_each(|each| each.parse_nested_meta(&mut read))
}

impl<'a> Record<'a> {
    pub fn parse(input: &'a DeriveInput) -> Result<Self> {
        let Data::Struct(data) = &input.data else {
            let message = "only a struct has a datatype: the bytes of an enum or a union depend on its value; \
                           put its data in a struct, with an integer for the variant";
            return Err(Error::new_spanned(&input.ident, message));
        };
        let mut remote: Option<Path> = None;
        each_option(&input.attrs, |option| match option.path.is_ident("remote") && remote.is_none() {
            true => option.value()?.parse().map(|path| remote = Some(path)),
            false => Err(option.error("a struct takes `remote = other::Type`, once")),
        })?;
        for segment in remote.iter_mut().flat_map(|path| &mut path.segments) {
            if let PathArguments::AngleBracketed(arguments) = &mut segment.arguments {
                arguments.colon2_token = Some(Default::default());
            }
        }

        let mut fields = Vec::new();
        for (field, member) in data.fields.iter().zip(data.fields.members()) {
            let (mut skip, mut with) = (false, None);
            each_option(&field.attrs, |option| {
                let is_first = !skip && with.is_none();
                match option.path.get_ident().filter(|_| is_first).map(ToString::to_string).as_deref() {
                    Some("skip") => skip = true,
                    Some("with") => with = Some(option.value()?.parse()?),
                    _ => return Err(option.error("a field takes one of `skip` and `with = StandIn`")),
                }
                Ok(())
            })?;
            if !skip {
                fields.push(Field {
                    member,
                    declared: field.ty.clone(),
                    describer: with.unwrap_or_else(|| field.ty.clone()),
                });
            }
        }
        Ok(Self {
            input,
            is_stand_in: remote.is_some(),
            described: remote.unwrap_or_else(|| parse_quote!(Self)),
            fields,
        })
    }
}
