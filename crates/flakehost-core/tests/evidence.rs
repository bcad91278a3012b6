//! The rules of evidence, on histories written as strings: `P` passed, `F` failed, `R` failed and then passed on a
//! retry, `S` skipped, `-` absent.

use flakehost_core::known::{FlakeStatus, KnownFlakes, Scope};
use flakehost_core::{
    Environment, History, Kind, Note, Policy, Revision, Run, Score, Section, Signature, Verdict, Verification, analyze,
};
use flakehost_plugin::{Attempt, Ending, Outcome, Parsed, Test, Totals};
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

    /// Adds builds as the gate stores them, on one revision of a branch: `a` passed alone, and `f` failed alone.
    fn builds(self, branch: &str, words: &str) -> Self {
        let commit = self.runs.to_string();
        words.split(' ').flat_map(|word| word.chars().enumerate()).fold(self, |story, (at, letter)| {
            story.add(&letter.to_string().replace('a', "P").to_uppercase(), |run, _| {
                (run.revision, run.command_key) = (Some(Revision::commit(&commit)), Some("key".into()));
                (run.branch, run.alone) = (Some(branch.into()), letter.is_lowercase());
                run.kind = if at == 0 { Kind::Plain } else { Kind::Retry };
            })
        })
    }

    fn status_on(&self, branch: &str) -> FlakeStatus {
        let mut scope = Scope::default();
        (scope.branch, scope.environment) = (Some(branch.into()), Some(Environment::default()));
        KnownFlakes::new(&self.history, scope).status("t", &Signature::of(&Outcome::Failed.into()))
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

#[test]
fn a_pass_alone_does_not_make_a_flake() {
    use Verdict::*;
    for (words, verdict) in
        [("Fa", Suspect), ("FaFF", Broken), ("FfaFF", Broken), ("FaP", Flaky), ("Pf", Suspect), ("Paf", Flaky)]
    {
        assert_eq!(Story::default().builds("main", words).score().verdict, verdict, "{words}");
    }
    let retried = |change: fn(&mut Run)| {
        let failed = Story::default().add("F", |run, _| run.revision = Some(Revision::commit("a")));
        let passed = failed.add("P", |run, _| {
            (run.revision, run.subset) = (Some(Revision::commit("a")), true);
            change(run);
        });
        passed.score().verdict
    };
    assert_eq!(retried(|_| {}), Flaky, "as the first release stored it");
    assert_eq!(retried(|run| (run.alone, run.trusted_alone) = (true, vec!["t".into()])), Flaky);
}

#[test]
fn a_pass_under_another_command_or_from_a_cache_does_not_make_a_flake() {
    type Change = fn(&mut Run, &mut Parsed);
    let verdict = |change: Change| {
        let keyed = |run: &mut Run| (run.revision, run.command_key) = (Some(Revision::commit("a")), Some("key".into()));
        let passed = Story::default().add("F", |run, _| keyed(run)).add("P", |run, parsed| {
            keyed(run);
            change(run, parsed);
        });
        passed.score().verdict
    };
    assert_eq!(verdict(|run, _| run.command = Some("other words".into())), Verdict::Flaky);
    let doubts: [Change; 4] = [
        |run, _| run.command_key = Some("another".into()),
        |run, _| run.in_ci = true,
        |_, parsed| parsed.cached = true,
        |_, parsed| parsed.tests[0].cached = true,
    ];
    for (at, doubt) in doubts.into_iter().enumerate() {
        assert_eq!(verdict(doubt), Verdict::Broken, "doubt {at}");
    }
}

#[test]
fn a_pass_on_a_snapshot_that_the_failure_wrote_does_not_make_a_flake() {
    let written = Attempt::new(Outcome::Failed, "The snapshot does not exist, so it was written.");
    let story = Story::default().add("FPP", |run, parsed| {
        run.revision = Some(Revision::commit("a"));
        parsed
            .tests
            .iter_mut()
            .filter(|test| test.ended_failed())
            .for_each(|test| test.attempts = vec![written.clone()]);
    });
    assert_eq!(story.score().verdict, Verdict::Broken);
}

#[test]
fn a_failure_that_moves_between_the_cases_of_a_test_is_no_flake() {
    let verdict = |failing: &'static [usize]| {
        let story = Story::default().add(&"-".repeat(failing.len()), |run, parsed| {
            (run.revision, run.command_key) = (Some(Revision::commit("a")), Some("key".into()));
            let fails = failing[run.id.parse::<usize>().unwrap() - 1];
            let case =
                |row| Test::new(format!("t[row{row}]"), if row == fails { Outcome::Failed } else { Outcome::Passed });
            parsed.tests = vec![case(0), case(1)];
        });
        story.score().verdict
    };
    assert_eq!([verdict(&[0, 1, 0, 1]), verdict(&[0, 1, 9, 1])], [Verdict::Broken, Verdict::Flaky]);
}

#[test]
fn a_change_cannot_make_its_own_flake_known() {
    let story = Story::default().builds("one", "FP FP");
    assert_eq!(
        [story.status_on("one"), story.status_on("two")],
        [FlakeStatus::OnlyOnThisBranch, FlakeStatus::OnOneOtherBranch]
    );
    let story = story.builds("two", "FP");
    assert_eq!([story.status_on("two"), story.status_on("three")], [FlakeStatus::OnOneOtherBranch, FlakeStatus::Known]);
    assert_eq!(Story::default().builds("master", "FP").status_on("one"), FlakeStatus::Known);
    assert_eq!(Story::default().revisions("FP").status_on("one"), FlakeStatus::Known);
}

#[test]
fn a_flake_is_known_only_in_its_suite_and_with_its_signature() {
    let flaked = |change: fn(&mut Run, &mut Parsed)| Story::default().add("R", change).status_on("main");
    assert_eq!(flaked(|_, _| {}), FlakeStatus::Known);
    assert_eq!(flaked(|run, _| run.environment.suite = Some("api".into())), FlakeStatus::NeverFlaked);
    assert_eq!(flaked(|_, parsed| _ = parsed.tests[0].explain("no reply")), FlakeStatus::OtherSignature);
}

#[test]
fn a_flake_stops_being_known() {
    let known = || Story::default().builds("main", "FP FP FP FP FP");
    let after = |words: &str| known().builds("one", words).builds("main", "P").status_on("one");
    assert_eq!(
        [after("Fa"), after("Fa P Fa"), after("Fa Fa")],
        [FlakeStatus::Known, FlakeStatus::Known, FlakeStatus::PassesOnlyAlone]
    );
    let clean = |runs: usize| known().builds("main", &vec!["P"; runs].join(" ")).status_on("one");
    assert_eq!([clean(20), clean(50)], [FlakeStatus::Known, FlakeStatus::AgedOut]);

    let mut story = known();
    let at = Timestamp::from_second(story.runs.into()).unwrap();
    story.history.add_note(Note::Verification(Verification { test: "t".into(), at, clean_runs: 2, confidence: 0.95 }));
    let story = story.builds("main", "Fa");
    assert_eq!(story.status_on("one"), FlakeStatus::VerifiedFixed);
    assert_eq!(story.builds("main", "FP").status_on("one"), FlakeStatus::Known);
}

#[test]
fn the_onset_lies_between_the_last_clean_commit_and_the_first_failing_one() {
    let onset = |story: Story| [story.score().onset.last_clean, story.score().onset.first_failing];
    let commits = |clean: &str, failing: &str| [Some(clean.to_owned()), Some(failing.to_owned())];
    assert_eq!(onset(Story::default().revisions("PP PP S PF PP F")), commits("2", "5"));
    assert_eq!(onset(Story::default().revisions("PF PP")), [None, Some("0".into())]);
    assert_eq!(onset(Story::default().add("PPF", |_, _| {})), [None, None]);

    let fails_later =
        Story::default().revisions("P P PF").add("F", |run, _| run.revision = Some(Revision::commit("1")));
    assert_eq!(onset(fails_later), commits("0", "2"));
    let edited = Revision { commit: "0".into(), edits: Some("e".into()) };
    let edited = Story::default().revisions("P").add("PF", |run, _| run.revision = Some(edited.clone()));
    assert_eq!(onset(edited.revisions("PF")), commits("0", "3"));
    let once_broken = Story::default().add("F", |run, parsed| {
        run.revision = Some(Revision::commit("0"));
        parsed.tests[0].attempts = vec![Attempt::new(Outcome::Failed, "NameError")];
    });
    assert_eq!(onset(once_broken.revisions("P PF")), commits("1", "2"));
}
