//! The checks that compare layouts: with those of the first build, and with a snapshot.

use serde::Deserialize;

use super::verdict::{Problem, Verdict};
use crate::diff::{Differ, Difference, Pair, Pairing, caveats};
use crate::layout::Layout;

const ACROSS_BUILDS: &str = "`same_across_builds`";
const SNAPSHOT: &str = "its snapshot";

/// Which differences a contract lets pass.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Accept {
    #[default]
    Nothing,
    /// Those that keep old data and old callers working.
    Compatible,
}

pub struct Comparisons<'a> {
    pub accept: Accept,
    pub differ: Differ,
    pub verdict: &'a mut Verdict,
}

impl Comparisons<'_> {
    pub fn with_first_build(&mut self, pair: &Pair) {
        let [first, layout] = pair.0.each_ref().map(|side| side[0]);
        let difference = pair.difference(&mut self.differ);
        if difference.is_none()
            && (layout.is_align_inferred() || first.is_align_inferred())
            && !layout.ty.is_enum()
        {
            self.verdict.note(layout, format!("it matches {} by an alignment that is inferred", first.build));
        }
        self.judge(pair, ACROSS_BUILDS, difference, |is_unproved| match is_unproved {
            true => format!("it could not be compared with {}", first.build),
            false => format!("it differs from {}", first.build),
        });
    }

    /// Compares each paired type with the first build's, and reports the unpaired ones. With `must_pair`, a new type is
    /// an error even where compatible changes are accepted.
    pub fn all_with_first_build(&mut self, pairing: &Pairing, builds: [&str; 2], must_pair: bool) {
        pairing.pairs.iter().for_each(|pair| self.with_first_build(pair));
        let rule = if must_pair { "`all_paired`" } else { ACROSS_BUILDS };
        for (side, layouts) in pairing.unpaired(&self.differ).into_iter().enumerate() {
            for layout in layouts {
                let layout = &Layout { build: builds[1].into(), ..layout.clone() };
                if side == 1 && self.accept == Accept::Compatible && !must_pair {
                    self.verdict.note(layout, "accepted: it is new".into());
                    continue;
                }
                let lacking = if side == 0 { "this build" } else { builds[0] };
                let text = format!(
                    "it is unpaired, since {lacking} has no such type. Add the type, or list it in `except`"
                );
                self.verdict.add(layout, rule, Some(text.into()));
            }
        }
    }

    pub fn with_snapshot(&mut self, pair: &Pair) {
        let mut difference = pair.difference(&mut self.differ);
        difference.iter_mut().for_each(|it| it.labels[0] = "the snapshot".into());
        self.judge(pair, SNAPSHOT, difference, |is_unproved| match is_unproved {
            true => "it could not be compared".into(),
            false => with_advice("it has changed"),
        });
    }

    pub fn all_with_snapshot(&mut self, pairing @ Pairing { pairs, .. }: &Pairing, build: &str) {
        pairs.iter().for_each(|pair| self.with_snapshot(pair));
        let [gone, new] = pairing.unpaired(&self.differ);
        for layout in gone {
            let layout = Layout { build: build.into(), ..layout.clone() };
            self.verdict.add(&layout, SNAPSHOT, Some(with_advice("the build no longer has it").into()));
        }
        for layout in new {
            // A new type is compatible only if some type was paired. Otherwise there is no snapshot yet, and passing
            // would hide that nothing was checked.
            match self.accept {
                Accept::Compatible if !pairs.is_empty() => {
                    self.verdict.note(layout, "accepted: it is new".into())
                }
                _ => self.not_in_snapshot(layout),
            }
        }
    }

    pub fn not_in_snapshot(&mut self, layout: &Layout) {
        self.verdict.add(layout, SNAPSHOT, Some(with_advice("the snapshot does not have it").into()));
    }

    /// Records the outcome of one comparison. `text` describes the problem; its argument is true if the difference is
    /// only unproved.
    fn judge(
        &mut self,
        pair: &Pair,
        rule: &str,
        mut difference: Option<Difference>,
        text: impl Fn(bool) -> String,
    ) {
        let layouts @ [_, layout] = pair.0.each_ref().map(|side| side[0]);
        if let Some(mut accepted) =
            difference.take_if(|it| it.is_compatible() && self.accept == Accept::Compatible)
        {
            accepted.labels[1] = "the build".into();
            self.verdict.note(layout, format!("accepted as compatible: {}", accepted.causes().join("; ")));
        }
        caveats(layouts).into_iter().for_each(|note| self.verdict.remark(note));
        self.verdict.add(
            layout,
            rule,
            difference.map(|difference| Problem {
                text: text(difference.is_unproved()),
                difference: Some(difference),
            }),
        );
    }
}

fn with_advice(problem: &str) -> String {
    format!("{problem}. If that is intended, write the snapshots again with --update")
}
