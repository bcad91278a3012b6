//! A runner that rejects what flakehost adds to its command.

#![cfg(unix)]

use crate::support::Project;

/// Prints as Mocha does. It rejects any argument that starts with `$REJECTS`, and fails its first `$FAILS` real runs.
const RUNNER: &str = r#"#!/bin/sh
echo "$*" >>"$STATE/calls"
for word; do
    case $word in "$REJECTS"*) echo "${COMPLAINT:-error: unknown option '$word'}" >&2 && exit 1 ;; esac
done
echo >>"$STATE/runs"
if [ "$(wc -l <"$STATE/runs")" -gt "$FAILS" ]; then printf '\n  ✔ pays\n\n  1 passing (1ms)\n' && exit 0; fi
printf '\n  1) pays\n\n  0 passing (1ms)\n  1 failing\n\n  1) pays:\n     Error: no reply\n'
exit 1
"#;

fn rejecting(flag: &str, fails: u32) -> Project {
    let project = Project::new().env("REJECTS", flag).env("FAILS", fails.to_string());
    project.write("mocha", RUNNER).sh("chmod +x mocha").expect(0);
    project.commit();
    project
}

/// How many starts had this flag, and how many there were.
fn starts(project: &Project, flag: &str) -> (usize, usize) {
    let calls = project.read("../state/calls");
    (calls.lines().filter(|call| call.contains(flag)).count(), calls.lines().count())
}

fn stored_crashes(project: &Project) -> u64 {
    project.flakehost(&["analyze", "--json"]).json()["summary"]["crashed_runs"].as_u64().unwrap()
}

#[test]
fn a_plain_run_becomes_the_users_own_command() {
    let project = rejecting("--require", 1);
    let done = project.flakehost(&["run", "-n", "3", "--json", "--", "./mocha"]).expect(3);
    let done = done.says("mocha rejects the option `--require` that flakehost adds, so the command ran as you gave it");
    assert_eq!(done.verdicts(), ["pays flaky"]);
    assert_eq!((starts(&project, "--require"), stored_crashes(&project)), ((1, 4), 0));
}

#[test]
fn a_retry_falls_back_to_the_whole_command() {
    let project = rejecting("--grep", 1);
    project.flakehost(&["gate", "--", "./mocha"]).expect(0).says("rejects the option `--grep`");
    assert_eq!((starts(&project, "--grep"), stored_crashes(&project)), ((1, 3), 0));
    rejecting("--grep", 99).flakehost(&["gate", "--", "./mocha"]).expect(1);
}

#[test]
fn an_experiment_is_not_tried() {
    let project = rejecting("--jobs", 0);
    let done = project.flakehost(&["run", "--shake", "-n", "3", "--factor", "order", "--", "./mocha"]);
    done.expect(0).says("not tried: ").says("rejects the option `--jobs`");
    assert_eq!((starts(&project, "--jobs"), stored_crashes(&project)), ((1, 4), 0));
}

#[test]
fn without_steering_a_quarantine_does_not_pass_a_failed_command() {
    for (flag, code) in [("--nothing", 0), ("--require", 1)] {
        let project = rejecting(flag, 99);
        project.write(".flake.toml", "[[quarantine]]\ntest = 'pays'\nreason = 'slow'\n").commit();
        project.flakehost(&["gate", "--", "./mocha"]).expect(code);
    }
}

#[test]
fn any_other_early_failure_stays_a_crash() {
    let project = rejecting("--own", 0);
    project.flakehost(&["gate", "--", "./mocha", "--own"]).expect(1).says("crashed");
    assert_eq!(starts(&project, "--own"), (1, 1));

    let project = rejecting("--require", 0).env("COMPLAINT", "Error: the database is down");
    project.flakehost(&["gate", "--", "./mocha"]).expect(1).says("crashed");
    assert_eq!(starts(&project, "--require"), (1, 1));
}
