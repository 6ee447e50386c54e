//! Byte maps: a row for each cache line, and a box for each member.

use std::collections::BTreeSet;
use std::ops::Range;

use super::CacheLine;
use crate::layout::Layout;
use crate::model::{FlatMember, gaps_between};

const MARGIN: f64 = 56.0;
const MAP_WIDTH: f64 = 640.0;
const COLUMN: f64 = MARGIN + MAP_WIDTH + 16.0;
const TOP: f64 = 64.0;
const ROW: f64 = 28.0;
const LETTER: f64 = 7.3;

const STYLE: &str = "<style>text{font:12px monospace;fill:#222}.title{font-weight:bold;font-size:14px}\
.offset{text-anchor:end;fill:#666}rect{stroke:#fff}.gap{fill:url(#hatch)}.moved{stroke:#c0182b;stroke-width:2}</style>
<defs><pattern id=\"hatch\" width=\"6\" height=\"6\" patternUnits=\"userSpaceOnUse\">\
<path d=\"M0 6L6 0\" stroke=\"#999\"/></pattern></defs>";

impl Layout {
    /// A byte map, as an SVG document.
    pub fn to_svg(&self, line: CacheLine) -> String {
        side_by_side(&[self], line, &[])
    }
}

/// Draws the layouts next to each other. The members named in `changed` are outlined.
pub fn side_by_side(layouts: &[&Layout], line: CacheLine, changed: &[&str]) -> String {
    let fields: Vec<_> = layouts.iter().map(|layout| layout.ty.fields()).collect();
    let row_bits = 8 * line.bytes();
    // Lines in which nothing starts or ends are left out, so a huge array takes no more room than a small one.
    let edges =
        fields.iter().flatten().flat_map(|field| [field.start, field.end().saturating_sub(1), field.end()]);
    let ends = layouts.iter().map(|layout| (8 * layout.size()).saturating_sub(1));
    let last = ends.clone().max().unwrap_or(0);
    let mut lines: BTreeSet<u64> = edges.chain(ends).chain([0]).map(|bit| bit.min(last) / row_bits).collect();
    lines
        .extend(lines.iter().map(|line| line + 1).filter(|line| line * row_bits <= last).collect::<Vec<_>>());
    let mut map = ByteMap { lines: lines.into_iter().collect(), row_bits, left: 0.0, body: Vec::new() };
    let changed: BTreeSet<_> = changed.iter().copied().collect();
    for (layout, fields) in layouts.iter().zip(&fields) {
        map.draw(layout, fields, &changed);
        map.left += COLUMN;
    }
    let (width, height) = (map.left, TOP + ROW * map.lines.len() as f64 + 16.0);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\">\n\
         {STYLE}\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{}\n</svg>",
        map.body.join("\n")
    )
}

struct ByteMap {
    /// The cache line that each row shows.
    lines: Vec<u64>,
    row_bits: u64,
    left: f64,
    body: Vec<String>,
}

impl ByteMap {
    fn draw(&mut self, layout: &Layout, fields: &[FlatMember], changed: &BTreeSet<&str>) {
        let x = self.left + MARGIN;
        self.text(
            "title",
            x,
            22.0,
            &fitted(&format!("{} in {}", layout.heading(), layout.build), MAP_WIDTH * 0.85),
        );
        self.text("", x, 42.0, &format!("{} bytes, aligned to {}", layout.size(), layout.ty.align));
        for (row, &line) in self.lines.clone().iter().enumerate() {
            let skips = if self.lines.get(row + 1).is_some_and(|&next| next > line + 1) { "…" } else { "" };
            if line * self.row_bits < 8 * layout.size() {
                self.text(
                    "offset",
                    x - 6.0,
                    TOP + ROW * row as f64 + 18.0,
                    &format!("{}{skips}", line * self.row_bits / 8),
                );
            }
        }
        for gap in gaps_between(fields.iter().map(|field| field.start..field.end()), layout.size()) {
            let is_bases = gap.is_tail && layout.ty.has_virtual_base();
            let (class, label) =
                if is_bases { ("fill=\"#ddd\"", "virtual bases") } else { ("class=\"gap\"", "") };
            self.boxes(gap.bits, class, label, if is_bases { label } else { "padding" });
        }
        // Of members that share bytes, the first is drawn.
        let (mut in_order, mut drawn) = (fields.iter().collect::<Vec<_>>(), 0);
        in_order.sort_by_key(|field| field.start);
        for field in in_order {
            let hue = crc32fast::hash(field.name.as_bytes()) % 360;
            let class = if changed.contains(&*field.name) { " class=\"moved\"" } else { "" };
            let tip = format!(
                "{}: {}, at {}, size {}",
                field.name,
                field.member.ty.display_name(),
                field.position(),
                field.width()
            );
            self.boxes(
                field.start.max(drawn)..field.end(),
                &format!("fill=\"hsl({hue},60%,80%)\"{class}"),
                &field.name,
                &tip,
            );
            drawn = drawn.max(field.end());
        }
    }

    fn boxes(&mut self, bits: Range<u64>, look: &str, label: &str, tip: &str) {
        let scale = MAP_WIDTH / self.row_bits as f64;
        for row in self.lines.partition_point(|&line| line < bits.start / self.row_bits)..self.lines.len() {
            let origin = self.lines[row] * self.row_bits;
            let (start, end) = (bits.start.max(origin), bits.end.min(origin + self.row_bits));
            if start >= end {
                break;
            }
            let (x, y) = (self.left + MARGIN + (start - origin) as f64 * scale, TOP + ROW * row as f64);
            let (width, height, tip) = ((end - start) as f64 * scale, ROW - 3.0, escaped(tip));
            self.body.push(format!(
                "<rect x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" {look}><title>{tip}</title></rect>"
            ));
            self.text("", x + 3.0, y + 17.0, &fitted(label, width - 4.0));
        }
    }

    fn text(&mut self, class: &str, x: f64, y: f64, text: &str) {
        if !text.is_empty() {
            self.body.push(format!("<text class=\"{class}\" x=\"{x}\" y=\"{y}\">{}</text>", escaped(text)));
        }
    }
}

fn fitted(text: &str, width: f64) -> String {
    match (width / LETTER) as usize {
        room if text.chars().count() <= room => text.into(),
        0 | 1 => String::new(),
        room => text.chars().take(room - 1).chain(['…']).collect(),
    }
}

fn escaped(text: &str) -> String {
    crate::name::printable(text.as_bytes()).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
