//! `stridepack layout diff`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use stridepack_layout::Difference;

use super::CacheLineOption;
use super::builds::{Compilers, FILE_HELP, pair};
use crate::output::write_bytes;

const EXAMPLES: &str = "\
Examples:
  stridepack layout diff host.o device.o particle
  stridepack layout diff particle.h --cc gcc --cc clang
  stridepack layout diff packet.h --cc 'gcc -DDEBUG' --cc 'gcc -O2' -- -Iinclude
  stridepack layout diff particle.h particle.rs particle
  stridepack layout diff ./app";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[arg(value_name = "FILE_A", help = FILE_HELP)]
    first: PathBuf,
    /// The second build. Leave it out to compare several --cc on one source, or the compilation units of one binary
    #[arg(value_name = "FILE_B")]
    second: Option<PathBuf>,
    /// The type to compare. Without it, every type that both builds have is compared
    name: Option<String>,
    /// The type's name in the second build, if it differs
    #[arg(long, value_name = "NAME")]
    other_name: Option<String>,
    /// Also write an SVG file with both layouts of the outermost type that differs, if any does
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    #[command(flatten)]
    line: CacheLineOption,
    #[command(flatten)]
    compilers: Compilers,
}

impl Arguments {
    /// Splits the positional arguments. With only two, the second is a type's name unless it looks like a path or names
    /// a file.
    fn files_and_name(&self) -> (Vec<&Path>, Option<&str>) {
        let Some(second) = &self.second else { return (vec![&self.first], None) };
        let can_be_name = |word: &&str| !word.split('@').next().unwrap_or_default().contains(['/', '.']);
        let is_name = self.name.is_none() && (self.compilers.are_several() || !second.is_file());
        match second.to_str().filter(can_be_name).filter(|_| is_name) {
            Some(name) => (vec![&self.first], Some(name)),
            None => (vec![&self.first, second], self.name.as_deref()),
        }
    }
}

pub fn report(arguments: &Arguments, has_difference: &mut bool) -> Result<String> {
    let ((files, name), line) = (arguments.files_and_name(), arguments.line.get()?);
    let builds = arguments.compilers.builds(&files)?;
    let other_name = arguments.other_name.as_deref();
    ensure!(
        other_name.is_none() || name.is_some() && builds.len() > 1,
        "--other-name needs two builds and a NAME"
    );
    let (mut reports, mut picture) = (Vec::new(), None);
    let mut add = |report: String, outermost: Option<&Difference>| {
        *has_difference |= outermost.is_some();
        if picture.is_none() && arguments.svg.is_some() {
            picture = outermost.map(|difference| difference.to_svg(line));
        }
        reports.push(report);
    };
    let (first, others) = builds.split_first().context("there is nothing to compare")?;
    if others.is_empty() {
        ensure!(
            stridepack_layout::Compiler::usual_for(files[0]).is_none(),
            "a source with one compiler is a single build, so it has nothing to differ from; give a second file, or \
             --cc twice"
        );
        let survey = first.diff_units(name)?;
        add(survey.to_string(), survey.differences().last());
    }
    for other in others {
        if let Some(name) = name {
            let [ours, theirs] = pair([first, other], name, other_name)?;
            let difference = ours.diff(&theirs);
            let same = || format!("no difference in `{}`: {} bytes", ours.name(), ours.size());
            add(difference.as_ref().map_or_else(same, ToString::to_string), difference.as_ref());
        } else {
            let survey = first.diff(other)?;
            add(survey.to_string(), survey.differences().last());
        }
    }
    if let Some((path, picture)) = arguments.svg.as_ref().zip(picture) {
        write_bytes(&files, path, |file| Ok(writeln!(file, "{picture}")?))?;
    }
    Ok(reports.join("\n\n"))
}
