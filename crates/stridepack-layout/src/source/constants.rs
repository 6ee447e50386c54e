//! Reads a Rust type alias and its constants as an enum, since that is how bindgen and most bindings spell a C enum.
//!
//! DWARF has neither aliases nor constants. So each group gets a probe: a struct whose first member has the alias's type,
//! and which has a member of type `Value<N>` for each constant.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::dwarf::{Binary, Knowledge, PROBE, TypeFilter};
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::model::{Class, Enumerator, Kind, Meaning, Member, Type, TypeRef};

/// The names of the constants of each alias, by the path of its module and its own name.
#[derive(Default)]
pub struct Constants<'a> {
    aliases: Vec<(String, &'a str)>,
    by_type: BTreeMap<(String, &'a str), Vec<&'a str>>,
}

impl<'a> Constants<'a> {
    pub fn add_alias(&mut self, modules: String, name: &'a str) {
        self.aliases.push((modules, name));
    }

    pub fn add(&mut self, modules: String, ty: &'a str, name: &'a str) {
        let names = self.by_type.entry((modules, ty)).or_default();
        // Each branch of a `cfg` may define it.
        if !names.contains(&name) {
            names.push(name);
        }
    }

    pub fn probes(mut self) -> Vec<String> {
        let mut lines = Vec::new();
        for (number, key @ (modules, alias)) in self.aliases.iter().enumerate() {
            let Some(names) = self.by_type.remove(key) else { continue };
            // bindgen may put each enum in a module of its name, as `Type`.
            let module = modules.rsplit("::").nth(1).filter(|_| *alias == "Type");
            let label = module.map_or_else(|| format!("r#{alias}"), String::from);
            let values: String = names
                .iter()
                .map(|name| format!("r#{name}: {PROBE}value<{{ {modules}r#{name} as i128 }}>, "))
                .collect();
            let probe = format!("{PROBE}constants{number}");
            lines.push(format!(
                "struct {probe} {{ {label}: {modules}r#{alias}, {values}}} #[used] static {probe}: Option<fn(&{probe})> = None;"
            ));
        }
        lines.extend((!lines.is_empty()).then(|| format!("struct {PROBE}value<const N: i128>;")));
        lines
    }
}

pub fn read(binary: &Binary, label: &str) -> Result<Vec<Layout>> {
    let prefix = format!("{PROBE}constants");
    let is_probe = |name: &[u8]| name.starts_with(prefix.as_bytes());
    let probes = match binary.layouts(label, TypeFilter::Named(&is_probe), Knowledge::Nothing) {
        Err(Error::NoDebugInfo(_)) => Vec::new(),
        other => other?,
    };
    let as_layout = |probe: Layout| Some(Layout { ty: TypeRef(Arc::new(as_enum(&probe.ty)?)), ..probe });
    Ok(probes.into_iter().filter_map(as_layout).collect())
}

fn as_enum(probe: &Type) -> Option<Type> {
    let (alias, constants) = probe.members().split_first()?;
    let class = match alias.ty.kind {
        Kind::Number(Class::Signed) => Class::SignedEnum,
        Kind::Number(Class::Unsigned) => Class::UnsignedEnum,
        _ => return None,
    };
    let enumerator = |constant: &Member| {
        let value = constant.ty.name.rsplit_once('<')?.1.strip_suffix('>')?.parse().ok()?;
        Some(Enumerator { name: constant.name.clone(), value })
    };
    let enumerators = Some(constants.iter().map(enumerator).collect::<Option<_>>()?);
    let ty =
        Type::new(alias.name.clone(), alias.ty.size, alias.ty.align, Kind::Number(class), Default::default());
    ty.ok()?.with_meaning(Meaning { enumerators, ..Meaning::default() }).ok()
}
