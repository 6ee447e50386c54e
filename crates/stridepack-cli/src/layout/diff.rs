//! `stridepack layout diff`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use stridepack_layout::{Build, Compiler, Survey};

use super::CacheLineOption;
use super::builds::{Compilers, FILE_HELP, pair};
use crate::output::write_bytes;

const EXAMPLES: &str = "\
Examples:
  stridepack layout diff host.o device.o particle
  stridepack layout diff particle.h --cc gcc --cc clang
  stridepack layout diff packet.h --cc 'gcc -DDEBUG' --cc 'gcc -O2' -- -Iinclude
  stridepack layout diff particle.h particle.rs particle
  stridepack layout diff old/libnet.so new/libnet.so 'net_*' --accept compatible
  stridepack layout diff net.h bindings.rs --except 'net_debug_*'
  stridepack layout diff ./app";

const UNPAIRED_ADVICE: &str = "an unpaired type was not compared. Add it to the other build (a binary has only the types that it \
    uses), compare it with NAME and --other-name, or leave it out with --except PATTERN";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[arg(value_name = "FILE_A", help = FILE_HELP)]
    first: PathBuf,
    /// The second build. Leave it out to compare several --cc on one source, or the compilation units of one binary
    #[arg(value_name = "FILE_B")]
    second: Option<PathBuf>,
    /// The type to compare, or a pattern such as 'net_*'. Without it, every type is compared
    name: Option<String>,
    /// The type's name in the second build, if it differs
    #[arg(long, value_name = "NAME")]
    other_name: Option<String>,
    /// Exit with 0 after differences of this kind. FILE_A is the old build
    #[arg(long, value_name = "KIND", default_value = "nothing")]
    accept: Accept,
    /// Leave out the types that match, such as those that a partial binding lacks; may be repeated
    #[arg(long, value_name = "PATTERN")]
    except: Vec<String>,
    /// Exit with 1 even for a type that is new, or that a snapshot does not hold
    #[arg(long)]
    all_paired: bool,
    /// Print JSON, for programs
    #[arg(long)]
    json: bool,
    /// Also write an SVG file with both layouts of the outermost type that differs, if any does
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    #[command(flatten)]
    line: CacheLineOption,
    #[command(flatten)]
    compilers: Compilers,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Accept {
    /// Every difference fails
    Nothing,
    /// Those that keep old data and old callers working, such as a new enumerator or a new type
    Compatible,
}

impl Arguments {
    fn fails(&self, survey: &Survey) -> bool {
        let is_accepted =
            if self.accept == Accept::Compatible { survey.is_compatible() } else { survey.is_same() };
        !is_accepted || self.all_paired && !survey.unpaired().is_empty()
    }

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
    let narrowed = |build| arguments.except.iter().fold(build, Build::except);
    let builds: Vec<_> = arguments.compilers.builds(&files)?.into_iter().map(narrowed).collect();
    let other_name = arguments.other_name.as_deref();
    ensure!(
        other_name.is_none() || name.is_some() && builds.len() > 1,
        "--other-name needs two builds and a NAME"
    );
    let (first, others) = builds.split_first().context("there is nothing to compare")?;
    let pattern = name.filter(|name| name.split('<').next().unwrap_or_default().contains('*'));
    ensure!(
        pattern.is_none() || other_name.is_none() && !others.is_empty(),
        "a pattern needs two builds, and no --other-name"
    );
    let (mut surveys, mut reports) = (Vec::new(), Vec::new());
    let mut add = |mut survey: Survey, if_silent: Option<String>| {
        if !survey.unpaired().is_empty() && arguments.fails(&survey) {
            survey = survey.with_note(UNPAIRED_ADVICE);
        }
        let is_silent = survey.differences().is_empty() && survey.notes().next().is_none();
        reports.push(if_silent.filter(|_| is_silent).unwrap_or_else(|| survey.to_string()));
        surveys.push(survey);
    };
    if others.is_empty() {
        ensure!(
            Compiler::usual_for(files[0]).is_none(),
            "a source with one compiler is a single build, so it has nothing to differ from; give a second file, or \
             --cc twice"
        );
        add(first.diff_units(name)?, None);
    }
    for other in others {
        if let Some(name) = name.filter(|_| pattern.is_none()) {
            let [ours, theirs] = pair([first, other], name, other_name)?;
            let same = format!("no difference in `{}`: {} bytes", ours.name(), ours.size());
            add(Survey::of_pair(&ours, &theirs), Some(same));
        } else {
            add(first.diff_matching(other, pattern.unwrap_or("*"))?, None);
        }
    }
    *has_difference = surveys.iter().any(|survey| arguments.fails(survey));
    if let Some((path, outermost)) =
        arguments.svg.as_ref().zip(surveys.iter().find_map(|it| it.differences().last()))
    {
        write_bytes(&files, path, |file| Ok(writeln!(file, "{}", outermost.to_svg(line))?))?;
    }
    let json = surveys.into_iter().reduce(Survey::and).filter(|_| arguments.json).map(|all| all.to_json());
    Ok(json.unwrap_or_else(|| reports.join("\n\n")))
}
