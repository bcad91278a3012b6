//! Fixtures from real runs, and the commands that `drive` builds.

use flakehost_plugin::drive::Want;
use flakehost_plugin::{Ending, kit};

use super::*;

#[test]
fn fixtures() {
    insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&Jest, path)));
}

fn request(command: &str, wants: Vec<Want>) -> Request {
    let mut request = Request::new(Command::new(command.split_whitespace()), wants);
    request.scratch = "/s".into();
    request
}

fn line(request: &Request) -> String {
    Jest.drive(request).unwrap().argv.join(" ")
}

#[test]
fn a_plain_run_only_gains_a_report() {
    assert_eq!(line(&request("npx jest --ci src", vec![])), "npx jest --ci src --json --outputFile=/s/jest.json");
    assert_eq!(line(&request("jest --json", vec![])), "jest --json");
}

#[test]
fn only_replaces_the_selection_and_keeps_other_flags() {
    let only = vec![Want::Only(vec!["a/[id].test.js > sum (1 + 1)".into()])];
    let mut request = request("jest src -c my.js --bail 2 lib -t old --shard=1/2 --selectProjects a b", only);
    request.for_people = true;
    let expected =
        r"jest -c my.js --bail 2 --selectProjects a b --runTestsByPath a/[id].test.js -t ^\W*(sum\W\(1\W\+\W1\))\W*$";
    assert_eq!(line(&request), expected);
}

#[test]
fn a_sealed_command_is_steered_only_by_its_environment() {
    let mut request = request("make test", vec![]);
    request.command.sealed = true;
    let invocation = Jest.drive(&request).unwrap();
    assert_eq!(invocation.argv, ["make", "test"]);
    assert_eq!(invocation.env[0].value, "--require \"/s/preload.cjs\"");
    request.wants.push(Want::Reversed);
    assert!(Jest.drive(&request).is_err());
}

#[test]
fn garbled_windows_output_gives_the_same_id() {
    let parsed = Jest.parse(&Input::log("FAIL src\\a.test.js\n  ΓùÅ cart ΓÇ║ adds\n\n    boom\n"));
    assert_eq!(parsed.tests[0].id.as_str(), "src/a.test.js > cart adds");
    assert_eq!(parsed.ending, Ending::CutOff);
}

#[test]
fn a_failure_whose_header_was_cut_off_is_still_named_once() {
    let (failure, summary) = ("  ● cart › adds\n\n    boom\n", "Test Suites: 1 failed, 1 total\n");
    let ids = |log: &str| Vec::from_iter(Jest.parse(&Input::log(log)).tests.iter().map(|test| test.id.to_string()));
    assert_eq!(ids(&format!("{failure}{summary}")), ["cart adds"]);
    assert_eq!(ids(&format!("{failure}FAIL a.test.js\n{failure}{summary}")), ["a.test.js > cart adds"]);
}

#[test]
fn other_runners_are_not_claimed() {
    for log in [" FAIL  a.test.js > adds a.js\n", " FAIL  a.test.js [ a.test.js ]\n", "FAIL example.com/cart\n"] {
        assert_eq!(Jest.detect(&Input::log(log)), Confidence::No, "{log}");
    }
}
