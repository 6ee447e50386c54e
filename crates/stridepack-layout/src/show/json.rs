//! A layout as JSON.

use serde_json::{Value, json};

use super::{CacheLine, alignment_source, order};
use crate::error::Result;
use crate::layout::{Field, Layout};
use crate::model::{FlatMember, RecordKind, Type, byte_order};
use crate::stack::with_large_stack;

impl Layout {
    /// What [`to_text`](Self::to_text) says, as a JSON object. Later releases may add keys.
    pub fn to_json(&self, line: CacheLine) -> String {
        self.json(line, false)
    }

    /// As [`to_json`](Self::to_json), with `fields` for every nested record, and the holes inside those among `holes`.
    pub fn to_expanded_json(&self, line: CacheLine) -> Result<String> {
        self.check_expandable().map(|()| with_large_stack(|| self.json(line, true)))
    }

    fn field_json(&self, flat: &FlatMember, line: CacheLine, expands: bool) -> Value {
        let (Field { name, type_name, offset, size, bits }, element) =
            (Field::of(flat), flat.member.ty.innermost());
        let mut object = json!({
            "name": name,
            "offset": offset,
            "size": size,
            "type": type_name,
            "straddles_cache_line": line.is_straddled(&flat.bytes()),
        });
        if let Some(bits) = bits {
            (object["bit_offset"], object["bit_size"]) = (bits.start.into(), (bits.end - bits.start).into());
        }
        if !element.is_known() {
            object["size_inferred"] = true.into();
        }
        if element.meaning.is_reversed {
            object["byte_order"] = byte_order(element.is_big_endian_on(self.target)).into();
        }
        add_enumerators(&mut object, element);
        if expands && element.record_kind().is_some() {
            let moved = |inner: FlatMember| {
                self.field_json(&FlatMember { start: flat.start + inner.start, ..inner }, line, expands)
            };
            object["fields"] = element.fields().into_iter().map(moved).collect();
        }
        object
    }

    fn json(&self, line: CacheLine, expands: bool) -> String {
        let ty = &*self.ty;
        let holes = ty
            .gaps()
            .into_iter()
            .filter(|gap| !gap.is_tail)
            .map(|gap| gap.bytes())
            .filter(|it| !it.is_empty());
        let mut holes: Vec<_> =
            holes.map(|it| json!({ "offset": it.start, "size": it.end - it.start })).collect();
        if expands {
            add_nested_holes(ty, 0, 1, &mut holes);
            holes.sort_by_key(|hole| hole["offset"].as_u64());
        }
        let order = order::smaller(ty).map(|order| {
            json!({ "size": order.size, "members": order.members.iter().map(|it| it.display_name()).collect::<Value>() })
        });
        let mut object = json!({
            "name": self.name(),
            "size": ty.size,
            "align": ty.align.bytes,
            "align_inferred": ty.align.inferred,
            "align_from": alignment_source(ty),
            "byte_order": self.target.byte_order(),
            "source": ty.place.file().map(|_| ty.place.to_string()),
            "fields": ty.fields().iter().map(|field| self.field_json(field, line, expands)).collect::<Value>(),
            "holes": holes,
            "tail_padding": ty.waste().1,
            "nested_padding": ty.nested_waste(),
            "cache_lines": line.touched(&(0..ty.size)),
            "smaller_order": order,
        });
        add_enumerators(&mut object, ty);
        format!("{object:#}")
    }
}

fn add_enumerators(object: &mut Value, ty: &Type) {
    // JSON's numbers stop at 64 bits.
    let value = |value: i128| {
        serde_json::Number::from_i128(value).map_or_else(|| value.to_string().into(), Value::Number)
    };
    if let Some(enumerators) = ty.enumerators() {
        object["enumerators"] =
            enumerators.iter().map(|it| json!({ "name": it.name, "value": value(it.value) })).collect();
    }
}

/// Adds the gaps inside the members of a record that starts at byte `origin` and occurs `count` times.
fn add_nested_holes(ty: &Type, origin: u64, count: u64, holes: &mut Vec<Value>) {
    for member in ty.members().iter().filter(|_| ty.record_kind() == Some(RecordKind::Struct)) {
        let (element, origin) = (member.ty.innermost(), origin + member.start / 8);
        let count = count.saturating_mul(member.ty.size / element.size.max(1));
        for gap in element.gaps().iter().filter(|gap| count > 0 && !(gap.is_tail && member.is_cut())) {
            let (offset, size) = (origin + gap.bytes().start, gap.bytes().end - gap.bytes().start);
            holes.extend((size > 0).then(|| json!({ "offset": offset, "size": size, "count": count })));
        }
        add_nested_holes(element, origin, count, holes);
    }
}
