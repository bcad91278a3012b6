//! The rules of evidence, on histories written as strings: `P` passed, `F` failed, `R` failed and then passed on a
//! retry, `S` skipped, `-` absent.

use flakehost_core::{
    Environment, History, Kind, Note, Policy, Revision, Run, Score, Section, Verdict, Verification, analyze,
};
use flakehost_plugin::{Ending, Outcome, Parsed, Test, Totals};
use jiff::Timestamp;

#[derive(Default)]
struct Story {
    history: History,
    runs: u32,
}

impl Story {
    fn add(mut self, letters: &str, adjust: impl Fn(&mut Run, &mut Parsed)) -> Self {
        for letter in letters.chars() {
            let outcomes: &[Outcome] = match letter {
                'P' => &[Outcome::Passed],
                'F' => &[Outcome::Failed],
                'R' => &[Outcome::Failed, Outcome::Passed],
                'S' => &[Outcome::Skipped],
                _ => &[],
            };
            let mut test = Test::new("t", Outcome::Passed);
            test.attempts = outcomes.iter().map(|&outcome| outcome.into()).collect();
            let mut parsed = Parsed::new(Vec::from_iter((letter != '-').then_some(test)), Ending::Finished);
            self.runs += 1;
            let mut run = Run::new(self.runs.to_string(), Kind::Plain);
            run.started = Timestamp::from_second(self.runs.into()).ok();
            adjust(&mut run, &mut parsed);
            self.history.add(run, &[Section { harness: "h".into(), parsed }]);
        }
        self
    }

    /// Adds a revision for each word.
    fn revisions(self, words: &str) -> Self {
        words.split(' ').fold(self, |story, letters| {
            let commit = story.runs.to_string();
            story.add(letters, |run, _| run.revision = Some(Revision::commit(&commit)))
        })
    }

    fn score(&self) -> Score {
        analyze(&self.history, &Policy::default()).tests.remove(0)
    }
}

#[test]
fn verdicts_follow_revisions() {
    use Verdict::*;
    for (words, verdict) in [
        ("PFP", Flaky),
        ("R", Flaky),
        ("PF PP", Flaky),
        ("FFF", Broken),
        ("FSF-", Broken),
        ("PPP FF", Broken),
        ("PFP FFF", Broken),
        ("FF SS", Broken),
        ("FF PP", Fixed),
        ("P F F P", Fixed),
        ("FF P FF P", Fixed),
        ("P F P F P", Suspect),
    ] {
        assert_eq!(Story::default().revisions(words).score().verdict, verdict, "{words}");
    }
}

#[test]
fn without_revisions_a_long_block_is_a_regression() {
    use Verdict::*;
    for (letters, verdict) in [
        ("PPPFFF", Broken),
        ("PFFFFF", Broken),
        ("PFPPPPPPFPPPPPPPFFFFFFFF", Broken),
        ("FFFFPPPP", Fixed),
        ("PPPPFFFFFPPPP", Fixed),
        ("PPF", Flaky),
        ("PPPPPPPPPFFPPPPPPP", Flaky),
        ("PFFFPPFFFP", Flaky),
        ("PPPPPPFFRPPPP", Flaky),
    ] {
        assert_eq!(Story::default().add(letters, |_, _| {}).score().verdict, verdict, "{letters}");
    }
}

#[test]
fn platforms_are_judged_apart() {
    let on = |os: &'static str| {
        move |run: &mut Run, _: &mut Parsed| {
            run.environment = Environment::default().labelled([("os".into(), os.into())])
        }
    };
    let score = Story::default()
        .add("F", on("windows"))
        .add("P", on("linux"))
        .add("F", on("windows"))
        .add("P", on("linux"))
        .score();
    assert_eq!((score.verdict, score.flips), (Verdict::Broken, 0));
    let verdicts: Vec<_> = score.environments.iter().map(|at| (at.environment.to_string(), at.verdict)).collect();
    assert_eq!(verdicts, [("linux".into(), Verdict::Stable), ("windows".into(), Verdict::Broken)]);
}

#[test]
fn every_attempt_is_scored() {
    let score = Story::default().revisions("PFFSR-P").score();
    assert_eq!((score.runs, score.failures, score.flips, score.impact, score.rate), (6, 3, 2, 5, Some(0.5)));
    assert_eq!(score.strip, [false, true, true, true, false, false]);
}

#[test]
fn a_pass_is_inferred_only_from_a_like_and_whole_run() {
    type Change = fn(&mut Run, &mut Parsed);
    let verdict = |change: Change| {
        let failed = Story::default().add("F", |_, parsed| parsed.totals = Some(Totals::new(8, 1, 1)));
        let absent = failed.add("-", |run, parsed| {
            parsed.totals = Some(Totals::new(9, 0, 1));
            change(run, parsed);
        });
        absent.score().verdict
    };
    assert_eq!(verdict(|_, _| {}), Verdict::Flaky);
    let doubts: [Change; 9] = [
        |_, parsed| parsed.ending = Ending::StoppedEarly,
        |_, parsed| parsed.errors.push("collection error".into()),
        |_, parsed| parsed.totals = None,
        |_, parsed| parsed.totals = Some(Totals::new(8, 1, 1)),
        |_, parsed| parsed.totals = Some(Totals::new(8, 0, 2)),
        |_, parsed| parsed.totals = Some(Totals::new(30, 0, 1)),
        |run, _| run.command = Some("another".into()),
        |run, _| run.subset = true,
        |run, _| run.crash = Some("it was killed".into()),
    ];
    for (at, doubt) in doubts.into_iter().enumerate() {
        assert_eq!(verdict(doubt), Verdict::Broken, "doubt {at}");
    }
}

#[test]
fn experiments_do_not_count_and_picked_jobs_give_no_rate() {
    let score = Story::default().revisions("PF").add("FFFF", |run, _| run.kind = Kind::Experiment).score();
    assert_eq!((score.runs, score.failures), (2, 1));
    let score = Story::default().add("FP", |run, _| run.kind = Kind::Ci).score();
    assert_eq!((score.verdict, score.failures, score.rate), (Verdict::Flaky, 1, None));
}

#[test]
fn a_verified_fix_holds_until_the_next_failure() {
    let mut story = Story::default().revisions("PF PP");
    let at = Timestamp::from_second(4).unwrap();
    story.history.add_note(Note::Verification(Verification { test: "t".into(), at, clean_runs: 2, confidence: 0.95 }));
    assert_eq!(story.score().verdict, Verdict::Fixed);
    assert_eq!(story.revisions("FP").score().verdict, Verdict::Flaky);
}
