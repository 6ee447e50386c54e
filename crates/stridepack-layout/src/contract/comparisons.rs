//! The checks that compare layouts: with those of the first build, and with a snapshot.

use serde::Deserialize;

use super::verdict::{Problem, Verdict};
use crate::diff::{Difference, Pair, Pairing, Scrutiny, blind_spots};
use crate::layout::Layout;

const ACROSS_BUILDS: &str = "`same_across_builds`";
const SNAPSHOT: &str = "its snapshot";

/// Which differences a contract lets pass.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Accept {
    Nothing,
    /// Those that keep old data and old callers working.
    Compatible,
}

pub struct Comparisons<'a> {
    pub accept: Option<Accept>,
    pub verdict: &'a mut Verdict,
}

impl Comparisons<'_> {
    pub fn with_first_build(&mut self, pair: &Pair) {
        let [first, layout] = pair.0.each_ref().map(|side| side[0]);
        let mut difference = pair.difference(Scrutiny::Everything);
        // A contract with no `accept` may date from when only bytes were compared, and must still pass.
        if self.accept.is_none()
            && let Some(in_meaning) = difference.take_if(|_| pair.difference(Scrutiny::Bytes).is_none())
        {
            let advice = "to make that an error, add `accept = \"nothing\"`";
            self.verdict.note(layout, format!("its bytes match, but {}; {advice}", in_meaning.causes()[0]));
        }
        if difference.is_none()
            && (layout.is_align_inferred() || first.is_align_inferred())
            && !layout.ty.is_enum()
        {
            self.verdict.note(layout, format!("it matches {} by an alignment that is inferred", first.build));
        }
        self.judge(pair, ACROSS_BUILDS, format!("it differs from {}", first.build), difference);
    }

    /// `must_pair` makes it an error if only one build has a type.
    pub fn all_with_first_build(
        &mut self,
        Pairing { pairs, unpaired }: &Pairing,
        builds: [&str; 2],
        must_pair: bool,
    ) {
        pairs.iter().for_each(|pair| self.with_first_build(pair));
        for (side, layout) in (0..2).flat_map(|side| unpaired[side].iter().map(move |layout| (side, layout)))
        {
            let layout = &Layout { build: builds[1].into(), ..(*layout).clone() };
            let text = format!(
                "it is unpaired, since {} has no such type",
                if side == 0 { "this build" } else { builds[0] }
            );
            match must_pair {
                true => self.verdict.add(layout, "`all_paired`", Some(text.into())),
                false => self.verdict.note(layout, text),
            }
        }
    }

    pub fn with_snapshot(&mut self, pair: &Pair) {
        let mut difference = pair.difference(Scrutiny::Everything);
        difference.iter_mut().for_each(|it| it.labels[0] = "the snapshot".into());
        self.judge(pair, SNAPSHOT, with_advice("it has changed"), difference);
    }

    pub fn all_with_snapshot(&mut self, Pairing { pairs, unpaired: [gone, new] }: &Pairing, build: &str) {
        pairs.iter().for_each(|pair| self.with_snapshot(pair));
        for &layout in gone {
            let layout = Layout { build: build.into(), ..layout.clone() };
            self.verdict.add(&layout, SNAPSHOT, Some(with_advice("the build no longer has it").into()));
        }
        for layout in new {
            // Without a single pair there is no snapshot yet, and nothing has been checked.
            match self.accept {
                Some(Accept::Compatible) if !pairs.is_empty() => {
                    self.verdict.note(layout, "accepted: it is new".into())
                }
                _ => self.not_in_snapshot(layout),
            }
        }
    }

    pub fn not_in_snapshot(&mut self, layout: &Layout) {
        self.verdict.add(layout, SNAPSHOT, Some(with_advice("the snapshot does not have it").into()));
    }

    fn judge(&mut self, pair: &Pair, rule: &str, text: String, mut difference: Option<Difference>) {
        let layouts @ [_, layout] = pair.0.each_ref().map(|side| side[0]);
        if let Some(mut accepted) =
            difference.take_if(|it| it.is_compatible() && self.accept == Some(Accept::Compatible))
        {
            accepted.labels[1] = "the build".into();
            self.verdict.note(layout, format!("accepted as compatible: {}", accepted.causes().join("; ")));
        }
        blind_spots(layouts).into_iter().for_each(|note| self.verdict.remark(note));
        self.verdict.add(
            layout,
            rule,
            difference.map(|difference| Problem { text, difference: Some(difference) }),
        );
    }
}

fn with_advice(problem: &str) -> String {
    format!("{problem}. If that is intended, write the snapshots again with --update")
}
