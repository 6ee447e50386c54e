//! `#[derive(Pack)]` and `#[derive(Unpack)]`. Use them through the `stridepack` crate, which re-exports them.

mod input;

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{DeriveInput, WherePredicate, parse_macro_input, parse_quote_spanned};

use crate::input::{Field, Record};

/// Gives a struct its datatype, from the compiler's own offsets. Fields pack in the order they are written, without
/// padding.
///
/// | attribute | on | means |
/// |---|---|---|
/// | `#[stridepack(skip)]` | a field | Never read or written; it may be of any type |
/// | `#[stridepack(remote = other::Type)]` | the struct | The struct is a stand-in: it lists visible fields of that type, and describes that type |
/// | `#[stridepack(with = StandIn)]` | a field | The field is described by that stand-in, or an array of them |
#[proc_macro_derive(Pack, attributes(stridepack))]
pub fn derive_pack(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(&parse_macro_input!(input), pack).into()
}

/// Lets safe code unpack into a struct that derives `Pack`. Each field that is not skipped must accept any bit pattern,
/// and the struct must have no invariant between those fields.
#[proc_macro_derive(Unpack, attributes(stridepack))]
pub fn derive_unpack(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(&parse_macro_input!(input), unpack).into()
}

fn expand(input: &DeriveInput, derive: fn(&Record) -> TokenStream) -> TokenStream {
    Record::parse(input).map_or_else(syn::Error::into_compile_error, |record| derive(&record))
}

/// The header of an `impl`, with a bound for each field, so that a compile error points at the field at fault.
fn head(record: &Record, name: &TokenStream, bound: impl Fn(&Field) -> WherePredicate) -> TokenStream {
    let mut generics = record.input.generics.clone();
    generics.make_where_clause().predicates.extend(record.fields.iter().map(bound));
    let ((parameters, arguments, bounds), ident) = (generics.split_for_impl(), &record.input.ident);
    quote!(#[automatically_derived] unsafe impl #parameters #name for #ident #arguments #bounds)
}

fn pack(record: &Record) -> TokenStream {
    let described = &record.described;
    let head = head(
        record,
        &quote!(::stridepack::Pack<#described>),
        |Field { declared, describer, .. }| parse_quote_spanned!(declared.span()=> #describer: ::stridepack::Pack<#declared>),
    );
    // Create the identifier once. If it took each field's span, macro hygiene would make it a different variable
    // wherever a macro supplied that field.
    let value = quote!(value);
    // Check a stand-in against the real type: the pattern fails to compile for a union, and the pointer for a field of
    // another type.
    let checks =
        record.fields.iter().filter(|_| record.is_stand_in).map(|Field { member, declared, .. }| {
            quote_spanned!(declared.span()=> {
                let record = #value;
                let #described { #member: _, .. } = record;
                let _: *const #declared = &raw const record.#member;
            })
        });
    let members = record.fields.iter().map(|Field { member, declared, describer }| {
        quote!((::core::mem::offset_of!(#described, #member), <#describer as ::stridepack::Pack<#declared>>::datatype()?))
    });
    let own_fields = record.fields.iter().map(|field| &field.member);
    quote!(#head {
        fn datatype() -> ::stridepack::Result<::stridepack::Datatype> {
            let _ = |#value: &#described| { let _ = #value; #(#checks)* };
            // Mention each packed field, so that the compiler does not warn of it as dead code.
            let _ = |own: &Self| { let _ = own; #(let _ = &raw const own.#own_fields;)* };
            ::stridepack::expansion::record::<#described>(::std::vec![#(#members),*])
        }
    })
}

fn unpack(record: &Record) -> TokenStream {
    let head = head(
        record,
        &quote!(::stridepack::Unpack),
        |Field { declared, describer, .. }| parse_quote_spanned!(declared.span()=> #describer: ::stridepack::Unpack),
    );
    quote!(#head {})
}
