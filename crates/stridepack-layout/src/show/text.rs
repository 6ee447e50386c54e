//! A layout as a table.

use super::{CacheLine, alignment_source, counted, order, table};
use crate::error::Result;
use crate::layout::Layout;
use crate::model::{FlatMember, Gap, Kind, Member, Platform, RecordKind, Role, Type, byte_order};
use crate::stack::with_large_stack;

struct Rows {
    line: CacheLine,
    target: Platform,
    /// Whether named members that are records are expanded too. Bases and anonymous members always are.
    expands: bool,
    rows: Vec<[String; 5]>,
    /// The last cache line that has a marker row.
    current: u64,
}

impl Layout {
    /// Its offsets, holes, cache lines, alignment and enumerators, and a smaller order of its members if there is one.
    pub fn to_text(&self, line: CacheLine) -> String {
        self.text(line, false)
    }

    /// As [`to_text`](Self::to_text), with the members and holes of every nested record, and of each array's first element.
    pub fn to_expanded_text(&self, line: CacheLine) -> Result<String> {
        self.check_expandable().map(|()| self.text(line, true))
    }

    fn text(&self, line: CacheLine, expands: bool) -> String {
        let (ty, heading) = (&*self.ty, ["offset", "size", "member", "type", ""].map(String::from));
        let mut rows = Rows { line, target: self.target, expands, rows: vec![heading], current: 0 };
        with_large_stack(|| rows.add_record(ty, 0, 0, true));
        let mut lines = vec![format!("{}  {}", self.heading(), ty.place).trim_end().into()];
        if rows.rows.len() > 1 {
            lines.push(String::new());
            lines.extend(table(&rows.rows, 0..2));
        }
        lines.extend(enumerator_lines(ty, expands));
        let ((holes, tail), nested) = (ty.waste(), ty.nested_waste());
        let inside = if nested > 0 { format!(", {nested} inside its members") } else { String::new() };
        let lines_used = counted(line.touched(&(0..ty.size)), "cache line");
        lines.push(format!("\nsize   {}, in {lines_used} of {} bytes", ty.size, line.bytes()));
        lines.push(format!("align  {}, from {}", ty.align, alignment_source(ty)));
        lines.push(format!("waste  {} in holes, {tail} in tail padding{inside}", counted(holes, "byte")));
        if let Some(order) = order::smaller(ty) {
            let names: Vec<_> = order.members.iter().map(|member| member.display_name()).collect();
            lines.push(format!("order  {} bytes as: {}", order.size, names.join(", ")));
        }
        lines.join("\n")
    }
}

/// The values of an enum, or of each enum among the members that are shown.
fn enumerator_lines(whole: &Type, expands: bool) -> Vec<String> {
    let fields = whole.fields();
    let shown = match expands {
        true => Type::all_within([whole].into_iter()),
        false => [whole].into_iter().chain(fields.iter().map(|field| field.member.ty.innermost())).collect(),
    };
    let (mut lines, mut seen) = (Vec::new(), foldhash::HashSet::default());
    for ty in shown.into_iter().map(Type::without_aliases) {
        let Some(enumerators) = ty.enumerators().filter(|all| !all.is_empty() && seen.insert(&ty.name))
        else {
            continue;
        };
        let mut rows = vec![["value".into(), format!("enumerator of {}", ty.display_name())]];
        rows.extend(enumerators.iter().map(|it| [it.value.to_string(), it.name.clone()]));
        lines.push(String::new());
        lines.extend(table(&rows, 0..1));
    }
    lines
}

impl Rows {
    fn add_record(&mut self, ty: &Type, origin: u64, depth: usize, shows_tail: bool) {
        let mut members: Vec<_> = ty.members().iter().collect();
        members.sort_by_key(|member| member.start);
        let mut gaps = ty.gaps().into_iter().peekable();
        for member in members {
            while let Some(gap) = gaps.next_if(|gap| gap.bits.start < member.start) {
                self.add_gap(&gap, origin, depth);
            }
            self.add_member(member, origin, depth, ty.record_kind() == Some(RecordKind::Struct));
            let is_variant = ty.record_kind() == Some(RecordKind::Enum);
            let is_opened = self.expands || member.name.is_empty() || is_variant && depth == 0;
            let inner = if self.expands { member.ty.innermost() } else { &member.ty };
            if is_opened && inner.record_kind().is_some() {
                // Do not show tail padding that may be in use: a later member may lie in a base's, and the tag in a
                // Rust variant's.
                let shows_tail = self.expands && !member.is_cut() && !is_variant;
                self.add_record(inner, origin + member.start, depth + 1, shows_tail);
            }
        }
        if shows_tail {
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
        let (field, element) = (FlatMember::new(member, origin), member.ty.innermost());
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
            (element.meaning.is_reversed && (element.size > 1 || member.role == Role::BitField))
                .then(|| byte_order(element.is_big_endian_on(self.target)).into()),
            (!member.ty.is_known()).then(|| "not described; its size is inferred".into()),
            Some(element.meaning.format.clone()).filter(|format| !format.is_empty()),
            (self.expands && element.record_kind().is_some() && member.ty.size > element.size)
                .then(|| format!("the first of {} follows", member.ty.size / element.size.max(1))),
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
