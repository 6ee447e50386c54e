//! A layout as a table.

use super::{CacheLine, alignment_source, counted, order, table};
use crate::layout::Layout;
use crate::model::{FlatMember, Gap, Kind, Member, RecordKind, Role, Type};
use crate::stack::with_large_stack;

struct Rows {
    line: CacheLine,
    rows: Vec<[String; 5]>,
    /// The last cache line that has a marker row.
    current: u64,
}

impl Layout {
    /// Its offsets, holes, cache lines and alignment, and a smaller order of its members if there is one.
    pub fn to_text(&self, line: CacheLine) -> String {
        let ty = &*self.ty;
        let mut rows =
            Rows { line, rows: vec![["offset", "size", "member", "type", ""].map(String::from)], current: 0 };
        with_large_stack(|| rows.add_record(ty, 0, 0));
        let mut lines = vec![format!("{}  {}", self.heading(), ty.place).trim_end().into()];
        if rows.rows.len() > 1 {
            lines.push(String::new());
            lines.extend(table(&rows.rows, 0..2));
        }
        let (holes, tail) = ty.waste();
        let lines_used = counted(line.touched(&(0..ty.size)), "cache line");
        lines.push(format!("\nsize   {}, in {lines_used} of {} bytes", ty.size, line.bytes()));
        lines.push(format!("align  {}, from {}", ty.align, alignment_source(ty)));
        lines.push(format!("waste  {} in holes, {tail} in tail padding", counted(holes, "byte")));
        if let Some(order) = order::smaller(ty) {
            let names: Vec<_> = order.members.iter().map(|member| member.display_name()).collect();
            lines.push(format!("order  {} bytes as: {}", order.size, names.join(", ")));
        }
        lines.join("\n")
    }
}

impl Rows {
    fn add_record(&mut self, ty: &Type, origin: u64, depth: usize) {
        let mut members: Vec<_> = ty.members().iter().collect();
        members.sort_by_key(|member| member.start);
        let mut gaps = ty.gaps().into_iter().peekable();
        for member in members {
            while let Some(gap) = gaps.next_if(|gap| gap.bits.start < member.start) {
                self.add_gap(&gap, origin, depth);
            }
            self.add_member(member, origin, depth, ty.record_kind() == Some(RecordKind::Struct));
            let is_variant = ty.record_kind() == Some(RecordKind::Enum);
            if (member.name.is_empty() || is_variant && depth == 0) && member.ty.record_kind().is_some() {
                self.add_record(&member.ty, origin + member.start, depth + 1);
            }
        }
        // Show trailing gaps only for the outermost record. An inner record's may hold a later member, and a variant's
        // the tag.
        if depth == 0 {
            gaps.for_each(|gap| self.add_gap(&gap, origin, depth));
        }
        if let Kind::Record { virtual_bases, .. } = &ty.without_aliases().kind {
            for base in virtual_bases {
                let (name, note) =
                    (indented(depth, "(virtual base)"), "placed at run time, after the members");
                self.rows.push([
                    String::new(),
                    base.size.to_string(),
                    name,
                    base.display_name().into(),
                    note.into(),
                ]);
            }
        }
    }

    fn add_member(&mut self, member: &Member, origin: u64, depth: usize, marks_cache_lines: bool) {
        let field =
            FlatMember { name: String::new(), start: origin + member.start, member, is_alternative: false };
        let bytes = field.bytes();
        let number = bytes.start / self.line.bytes();
        if marks_cache_lines && number > self.current {
            let mark = format!("-- cache line {number} --");
            self.rows.push([String::new(), String::new(), mark, String::new(), String::new()]);
            self.current = number;
        }
        let notes = [
            self.line.is_straddled(&bytes).then(|| "straddles a cache line".into()),
            (member.align > member.ty.align.bytes && member.ty.is_known())
                .then(|| format!("aligned to {}", member.align)),
            (!member.ty.is_known()).then(|| "not described; its size is inferred".into()),
        ];
        let name = match member.role {
            Role::Base => "(base)",
            _ if member.name.is_empty() => "(anonymous)",
            _ => &member.name,
        };
        let notes = notes.into_iter().flatten().collect::<Vec<String>>().join("; ");
        self.rows.push([
            field.position(),
            field.width(),
            indented(depth, name),
            member.ty.display_name().into(),
            notes,
        ]);
    }

    fn add_gap(&mut self, gap: &Gap, origin: u64, depth: usize) {
        let (bytes, spare) =
            (gap.bytes(), (gap.bits.end - gap.bits.start) - 8 * (gap.bytes().end - gap.bytes().start));
        let (at, size) = match (bytes.is_empty(), origin + gap.bits.start) {
            (true, bit) => (format!("{}:{}", bit / 8, bit % 8), format!(":{spare}")),
            _ => ((origin / 8 + bytes.start).to_string(), (bytes.end - bytes.start).to_string()),
        };
        let what = if gap.is_tail { "(tail padding)" } else { "(hole)" };
        let note = if spare > 0 && !bytes.is_empty() {
            format!("and {}", counted(spare, "bit"))
        } else {
            String::new()
        };
        self.rows.push([at, size, indented(depth, what), note, String::new()]);
    }
}

fn indented(depth: usize, text: &str) -> String {
    format!("{}{text}", "  ".repeat(depth))
}
