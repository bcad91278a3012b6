//! When a run is explained.

use flakehost_core::Section;
use flakehost_core::judge::{CommandShape, Doubt, ExitStatus, Judgement, RunFacts, judge};
use flakehost_plugin::drive::FailureExit;
use flakehost_plugin::{Ending, Outcome, Parsed, Test, Totals};

/// Judges a run with one failed test and nothing else wrong, after these changes.
fn judged(read: fn(&mut Parsed), known: fn(&mut RunFacts)) -> Judgement {
    let mut parsed =
        Parsed::new(vec![Test::new("a", Outcome::Failed), Test::new("b", Outcome::Passed)], Ending::Finished);
    read(&mut parsed);
    let (sections, failure_exit) = ([Section { harness: "h".into(), parsed }], FailureExit::Codes(vec![1]));
    let mut facts = RunFacts::new(ExitStatus::Code(1), &sections);
    (facts.failure_exit, facts.shape) = (&failure_exit, CommandShape::RunnerLast);
    known(&mut facts);
    judge(&facts)
}

fn exit(facts: &mut RunFacts, status: ExitStatus) {
    (facts.status, facts.runner_status) = (status, status);
}

#[test]
fn a_run_is_explained_only_when_every_condition_holds() {
    assert_eq!(judged(|_| {}, |_| {}), Judgement::Explained);
    assert_eq!(judged(|_| {}, |facts| facts.failure_exit = &FailureExit::Count), Judgement::Explained);
    assert_eq!(
        judged(|_| {}, |facts| facts.status = ExitStatus::Code(2)),
        Judgement::Explained,
        "a launcher's own code"
    );
    for (judgement, doubt) in [
        (judged(|parsed| parsed.ending = Ending::StoppedEarly, |_| {}), Doubt::StoppedEarly),
        (judged(|parsed| parsed.tests[1].attempts.insert(0, Outcome::Failed.into()), |_| {}), Doubt::MixedAttempts),
        (judged(|_| {}, |facts| exit(facts, ExitStatus::Code(0))), Doubt::ExitCodeLost),
        (judged(|_| {}, |facts| exit(facts, ExitStatus::Code(3))), Doubt::OtherExitCode(3)),
        (judged(|_| {}, |facts| facts.failure_exit = &FailureExit::Unknown), Doubt::ExitCodesUnknown),
        (judged(|_| {}, |facts| facts.shape = CommandShape::default()), Doubt::Wrapped),
        (judged(|_| {}, |facts| facts.shape = CommandShape::LaterSteps), Doubt::LaterSteps),
    ] {
        assert_eq!(judgement, Judgement::Unexplained(doubt));
    }
}

#[test]
fn the_user_vouches_for_the_command_but_not_for_the_run() {
    fn vouch(facts: &mut RunFacts) {
        (facts.shape, facts.only_tests) = (CommandShape::Wrapped, true);
        exit(facts, ExitStatus::Code(2));
    }
    assert_eq!(judged(|_| {}, vouch), Judgement::Explained);
    assert_eq!(
        judged(|parsed| parsed.ending = Ending::StoppedEarly, vouch),
        Judgement::Unexplained(Doubt::StoppedEarly)
    );
}

#[test]
fn a_second_fault_behind_a_failed_test_is_a_crash() {
    for (at, judgement) in [
        judged(|parsed| parsed.errors.push("coverage is too low".into()), |_| {}),
        judged(|parsed| parsed.totals = Some(Totals::new(1, 2, 0)), |_| {}),
        judged(|parsed| parsed.ending = Ending::CutOff, |_| {}),
        judged(|_| {}, |facts| facts.unread = Some("its report is stale")),
        judged(|_| {}, |facts| exit(facts, ExitStatus::Signal(11))),
        judged(|_| {}, |facts| exit(facts, ExitStatus::Code(139))),
        judged(|_| {}, |facts| exit(facts, ExitStatus::Code(0xC000_0005_u32.cast_signed()))),
        judged(|_| {}, |facts| facts.runner_status = ExitStatus::Signal(6)),
    ]
    .into_iter()
    .enumerate()
    {
        assert!(matches!(judgement, Judgement::Crashed(_)), "fault {at}: {judgement:?}");
    }
}
