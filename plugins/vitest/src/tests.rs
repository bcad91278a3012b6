//! Fixtures from real runs, and the commands that `drive` builds.

use flakehost_plugin::drive::Want;
use flakehost_plugin::kit;

use super::*;

#[test]
fn fixtures() {
    insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&Vitest, path)));
}

fn line(command: &str, wants: Vec<Want>) -> String {
    let mut request = Request::new(Command::new(command.split_whitespace()), wants);
    (request.scratch, request.for_people) = ("/s".into(), !request.wants.is_empty());
    Vitest.drive(&request).unwrap().argv.join(" ")
}

#[test]
fn a_plain_run_gains_a_reporter_and_does_not_watch() {
    assert_eq!(line("vitest src", vec![]), "vitest src --run --reporter=/s/reporter.mjs");
    assert_eq!(line("vitest watch", vec![]), "vitest run --reporter=/s/reporter.mjs");
}

#[test]
fn only_replaces_the_selection_and_keeps_other_flags() {
    let only = vec![Want::Only(vec!["[web] a.test.js > cart > sum (1)".into()])];
    let expected = r"vitest run a.test.js --coverage.provider v8 --project=web -t ^\W*(cart(\W>)?\Wsum\W\(1\))\W*$";
    assert_eq!(line("vitest run src --coverage.provider v8 --project api -t old", only), expected);
}

#[test]
fn a_retry_listed_without_its_groups_is_kept() {
    let log = " RUN  v4.0.1 /app\n ✓ |web| a.test.js (2 tests) 410ms\n     ✓ syncs  400ms (retry x1)\n";
    let parsed = Vitest.parse(&Input::log(log));
    assert_eq!(parsed.tests[0].id.as_str(), "[web] a.test.js > * > syncs");
    assert_eq!(parsed.tests[0].attempts, [Outcome::Failed.into(), Outcome::Passed.into()]);
}

#[test]
fn a_missed_coverage_threshold_is_an_error() {
    let log = " Test Files  1 passed (1)\n      Tests  1 passed (1)\n\
        ERROR: Coverage for lines (50%) does not meet global threshold (90%)\n";
    assert_eq!(Vitest.parse(&Input::log(log)).errors.len(), 1);
}
