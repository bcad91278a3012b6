//! Snapshots of real output, logs that mislead, and the commands that drive a run.

use flakehost_plugin::drive::{RunOrder, Want};
use flakehost_plugin::{Ending, Outcome, kit};

use super::*;

#[test]
fn fixtures() {
    insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&GoTest, path)));
}

#[test]
fn conforms() {
    kit::assert_conforms(&GoTest, "fixtures");
}

fn outcomes(log: &str) -> Vec<(String, Vec<Outcome>)> {
    let tests = GoTest.parse(&Input::log(log)).tests;
    tests.into_iter().map(|test| (test.id.into(), test.attempts.iter().map(|a| a.outcome).collect())).collect()
}

#[test]
fn a_printed_pass_is_no_attempt() {
    let log = "=== RUN   TestA\n--- PASS: TestA (0.00s)\n--- FAIL: TestA (0.00s)\nFAIL\nFAIL\tp\t0.1s\n";
    assert_eq!(outcomes(log), [("p::TestA".into(), vec![Outcome::Failed])]);
}

#[test]
fn two_tests_with_one_name_are_no_retry() {
    let case = |name, word| format!("=== RUN   {name}\n--- {word}: {name} (0.00s)\n");
    let log = case("TestA", "FAIL") + &case("TestB", "PASS") + &case("TestA", "PASS") + "FAIL\nFAIL\tp\t0.1s\n";
    assert_eq!(outcomes(&log)[0], ("p::TestA".into(), vec![Outcome::Failed]));
}

#[test]
fn a_timeout_since_go_1_20_names_its_tests() {
    let log = "panic: test timed out after 1s\nrunning tests:\n\tTestA (1s)\n\tTestA/b (1s)\n\nFAIL\tp\t1.0s\n";
    assert_eq!(outcomes(log), [("p::TestA/b".into(), vec![Outcome::TimedOut])]);
}

#[test]
fn an_echoed_failfast_means_tests_were_left() {
    let log = "go test -failfast ./...\n--- FAIL: TestA (0.00s)\nFAIL\nFAIL\tp\t0.1s\n";
    assert_eq!(GoTest.parse(&Input::log(log)).ending, Ending::StoppedEarly);
}

fn driven(command: &str, wants: Vec<Want>) -> String {
    let mut request = Request::new(Command::new(command.split_whitespace()), wants);
    request.scratch = "/s".into();
    GoTest.drive(&request).map_or_else(|refusal| refusal.reason, |invocation| invocation.argv.join(" "))
}

#[test]
fn selection_replaces_the_users_and_keeps_their_flags() {
    let only = Want::Only(vec!["a.io/m::TestA/x_(1)".into(), "a.io/m/b::TestB".into()]);
    assert_eq!(
        driven("go test -race -tags db -run Old ./... -failfast -update -args -run x", vec![only]),
        r"go test -race -tags db -count=1 -failfast=false -run=^TestA$/^x_\(1\)$|^TestB$ -v=true a.io/m a.io/m/b -update -args -run x"
    );
}

#[test]
fn wants_become_flags_or_refusals() {
    assert_eq!(
        driven("", vec![Want::Shuffled(7), Want::Repeat(2), Want::Workers(1)]),
        "go test -failfast=false -shuffle=7 -count=2 -p=1 -parallel=1 -v=true ./..."
    );
    assert_eq!(driven("go test", vec![Want::Reversed]), "go test cannot reverse the order of tests");
}

#[test]
fn gotestsum_writes_a_second_report() {
    assert_eq!(
        driven("gotestsum --junitfile r.xml --rerun-fails", vec![]),
        "gotestsum --junitfile r.xml --rerun-fails --packages=./... --jsonfile=/s/go-test.json -- -count=1"
    );
}

#[test]
fn a_unit_is_a_package_with_the_users_filter_and_its_own_seed() {
    let log = "-test.shuffle 11\n=== RUN   TestA\n--- PASS: TestA (0.00s)\nPASS\nok  \ta.io/m\t(cached)\n\
               -test.shuffle 22\n=== RUN   TestB\n--- FAIL: TestB (0.00s)\nFAIL\nFAIL\ta.io/m/b\t0.1s\n";
    let parsed = GoTest.parse(&Input::log(log));
    let found: Vec<_> = parsed.tests.iter().map(|test| (test.group.as_deref().unwrap(), test.cached)).collect();
    assert_eq!(found, [("a.io/m", true), ("a.io/m/b", false)]);
    let wants = vec![Want::Units(vec!["a.io/m/b".into()]), Want::SameOrder(RunOrder::new(vec![], parsed.ordering))];
    assert_eq!(
        driven("go test -run Old -shuffle on -coverprofile c.out ./...", wants),
        "go test -run Old -count=1 -failfast=false -shuffle=22 -v=true a.io/m/b"
    );
}

#[test]
fn what_test_main_prints_after_a_failure_can_be_a_second_fault() {
    let parse = |after| GoTest.parse(&Input::log(&format!("--- FAIL: TestA (0.00s)\nFAIL\n{after}\nFAIL\tp\t0.1s\n")));
    assert_eq!(parse("stopping the database\nexit status 1").ending, Ending::Finished);
    assert_eq!(parse("leaked 2 connections").ending, Ending::StoppedEarly);
    assert_eq!(parse("panic: closed twice").errors, ["p crashed after its tests: panic: closed twice"]);
}
