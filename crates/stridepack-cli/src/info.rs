//! `stridepack info`.

use std::io::{self, Write};

use anyhow::Result;
use stridepack::{Committed, Options};

use crate::plural::counted;
use crate::{picture, type_argument};

/// How many entries of each list the tree shows, and how many lines of it.
const LIST_ENTRIES: usize = 8;
const TREE_LINES: usize = 40;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "TYPE", help = type_argument::HELP)]
    datatype: String,
    /// Print JSON, for programs
    #[arg(long)]
    json: bool,
    /// Print only the PTX that packs it on a GPU; needs none
    #[arg(long, conflicts_with = "json")]
    ptx: bool,
    /// Show the kernel for this many items; everything else describes one
    #[arg(long, value_name = "N", default_value_t = 1, conflicts_with = "json")]
    count: usize,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let committed = type_argument::commit(&arguments.datatype, Options::from_env()?)?;
    let text = match arguments {
        Arguments { json: true, .. } => json(&committed),
        Arguments { ptx: true, count, .. } => committed.ptx(*count)?.trim_end().into(),
        Arguments { count, .. } => report(&committed, *count)?,
    };
    Ok(writeln!(io::stdout(), "{text}")?)
}

fn json(committed: &Committed) -> String {
    let datatype = committed.datatype();
    let object = serde_json::json!({
        "size": datatype.size(),
        "lb": datatype.lb(),
        "extent": datatype.extent(),
        "true_lb": datatype.true_lb(),
        "true_extent": datatype.true_extent(),
        "elements": datatype.elements(),
        "contiguous": datatype.is_contiguous(1),
        "monotonic": datatype.is_monotonic(),
        "overlapping": committed.overlaps(1),
        "plan": committed.plan().to_string(),
    });
    format!("{object:#}")
}

fn report(committed: &Committed, count: usize) -> Result<String> {
    let datatype = committed.datatype();
    let tree = format!("{datatype:#.LIST_ENTRIES$}");
    let cut = tree.lines().nth(TREE_LINES).map(|_| "...");
    let order = [
        if datatype.is_contiguous(1) { "contiguous" } else { "not contiguous" },
        if datatype.is_monotonic() { "monotonic" } else { "not monotonic" },
        match committed.overlaps(1) {
            Some(true) => "overlapping (it can be packed but not unpacked)",
            Some(false) => "no overlap",
            None => "too large to check for overlap here",
        },
    ];
    let (size, elements, segments) = (datatype.size(), datatype.elements(), committed.segment_count(1)?);
    let rows = [
        ("type", tree.lines().take(TREE_LINES).chain(cut).collect::<Vec<_>>().join("\n")),
        (
            "size",
            format!(
                "{} in {} and {}",
                counted(size, "byte"),
                counted(elements, "element"),
                counted(segments, "segment")
            ),
        ),
        ("bounds", format!("lb {}, extent {}", datatype.lb(), datatype.extent())),
        ("data", format!("true lb {}, true extent {}", datatype.true_lb(), datatype.true_extent())),
        ("order", order.join(", ")),
        ("plan", committed.plan().to_string()),
        (
            "kernel",
            format!(
                "{}\n(estimated for back end {}, instruction set {}; `stridepack bench` names what wins)",
                committed.explain(count)?,
                committed.backend(),
                committed.isa()
            ),
        ),
        ("bytes", picture::draw(committed)?),
    ];
    Ok(rows.map(|(label, text)| format!("{label:8}{}", text.replace('\n', "\n        "))).join("\n"))
}
