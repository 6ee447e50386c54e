//! A layout as JSON.

use serde_json::{Value, json};

use super::{CacheLine, alignment_source, order};
use crate::layout::{Field, Layout};
use crate::model::FlatMember;

impl Layout {
    /// What [`to_text`](Self::to_text) says, as a JSON object. Later releases may add keys.
    pub fn to_json(&self, line: CacheLine) -> String {
        let ty = &*self.ty;
        let field = |flat: &FlatMember| {
            let Field { name, type_name, offset, size, bits } = Field::of(flat);
            let mut object = json!({
                "name": name,
                "offset": offset,
                "size": size,
                "type": type_name,
                "straddles_cache_line": line.is_straddled(&flat.bytes()),
            });
            if let Some(bits) = bits {
                (object["bit_offset"], object["bit_size"]) =
                    (bits.start.into(), (bits.end - bits.start).into());
            }
            if !flat.member.ty.is_known() {
                object["size_inferred"] = true.into();
            }
            object
        };
        let holes = ty.gaps().into_iter().filter(|gap| !gap.is_tail).map(|gap| gap.bytes());
        let holes = holes.filter(|bytes| !bytes.is_empty());
        let order = order::smaller(ty).map(|order| {
            json!({ "size": order.size, "members": order.members.iter().map(|it| it.display_name()).collect::<Value>() })
        });
        let object = json!({
            "name": self.name(),
            "size": ty.size,
            "align": ty.align.bytes,
            "align_inferred": ty.align.inferred,
            "align_from": alignment_source(ty),
            "byte_order": self.target.byte_order(),
            "source": ty.place.file().map(|_| ty.place.to_string()),
            "fields": ty.fields().iter().map(field).collect::<Value>(),
            "holes": holes.map(|it| json!({ "offset": it.start, "size": it.end - it.start })).collect::<Value>(),
            "tail_padding": ty.waste().1,
            "cache_lines": line.touched(&(0..ty.size)),
            "smaller_order": order,
        });
        format!("{object:#}")
    }
}
