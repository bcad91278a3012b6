//! `flakehost run`, with shell scripts that write JUnit XML or nothing that a parser knows.

#![cfg(unix)]

use std::process::Stdio;
use std::time::Duration;

use serde_json::json;

use crate::support::{Done, FLAKEHOST, Project};

/// Sets `$n` to the number of this run, and defines `report FILE CASE…`, where a case is `name` or `name:failure`.
const PRELUDE: &str = r#"
echo x >> "$STATE/runs"; n=$(($(wc -l < "$STATE/runs")))
report() {
  file=$1; shift; failed=0
  { echo '<testsuite name="s">'
    for case; do
      case $case in
        *:*) failed=1; echo "<testcase classname='c' name='${case%%:*}'><failure message='${case#*:}'/></testcase>" ;;
        *) echo "<testcase classname='c' name='$case'/>" ;;
      esac
    done
    echo '</testsuite>'; } > "$file"
  return $failed
}
"#;

fn project(script: &str) -> Project {
    let project = Project::new();
    project.write("test.sh", format!("{PRELUDE}{script}\n"));
    project
}

fn run(project: &Project, options: &str) -> Done {
    project.sh(&format!("flakehost run {options} -- sh test.sh {{out}}"))
}

const EVERY_THIRD: &str = r#"[ $((n % 3)) = 0 ] && wobbly="wobbly:timed out after ${n}s" || wobbly=wobbly
report "$1" steady "$wobbly""#;

#[test]
fn a_flake_is_scored_explained_and_its_output_kept() {
    let project = project(&format!("echo run $n; {EVERY_THIRD}"));
    let report = run(&project, "--json -o kept").expect(3).says("run 10/10").json();
    assert_eq!(report["schema"], "flakehost/report/v1");
    let (summary, test) = (&report["summary"], &report["tests"][0]);
    assert_eq!(
        json!([summary["runs"], summary["green_runs"], summary["tests"], summary["flaky"]]),
        json!([10, 7, 2, 1])
    );
    assert_eq!(
        json!([test["verdict"], test["failures"], test["rate"], test["flips"], test["impact"]]),
        json!(["flaky", 3, 0.3, 6, 9])
    );
    let cause = &test["cause"];
    assert_eq!(
        json!([cause["category"], cause["supporting_runs"], cause["status"]]),
        json!(["timing", 3, "hypothesis"])
    );
    assert_eq!(project.read(test["signatures"][0]["output"].as_str().unwrap()), "run 9\n");
    assert_eq!(std::fs::read_dir(project.path("kept")).unwrap().count(), 10);
    assert_eq!(project.flakehost(&["analyze", "--json"]).expect(3).json()["tests"], report["tests"]);

    project.sh(test["repro"].as_str().unwrap()).expect(0).says("run 11 run 12");
}

#[test]
fn a_clean_result_says_what_it_could_have_missed() {
    run(&project(r#"report "$1" steady"#), "-n 20").expect(0).says("20 clean runs rule out rates above 14%");
}

#[test]
fn exit_codes_follow_the_table() {
    let project = project(r#"[ $((n % 2)) = 0 ] && wobbly=wobbly:no || wobbly=wobbly; report "$1" "$wobbly" $BROKEN"#);
    run(&project, "-n 2 --exit flaky=0").expect(0);
    project.write(".flake.toml", "[exit]\nflaky = 0\nbroken = 9\n");
    run(&project, "-n 2").expect(0);
    run(&project, "-n 2 --fail-on-flaky").expect(3);
    let project = project.env("BROKEN", "always:no");
    run(&project, "-n 2 --exit flaky=7").expect(9);
    run(&project, "-n 2 --exit flaky=7 --exit broken=0").expect(7);
    run(&project, "--exit flaky").expect(2).says("OUTCOME=CODE");
}

#[test]
fn the_batch_can_stop_at_the_first_flake_or_by_the_clock() {
    assert_eq!(run(&project(EVERY_THIRD), "--json --stop-on-first-flaky").expect(3).json()["summary"]["runs"], 3);
    assert_eq!(run(&project(EVERY_THIRD), "--json --for 1ns").expect(0).json()["summary"]["runs"], 1);
    assert_eq!(run(&project(EVERY_THIRD), "--json --for 1h -n 2").expect(0).json()["summary"]["runs"], 2);
}

#[test]
fn a_failing_exit_with_no_failing_test_is_a_crash() {
    let script = r#"report "$1" steady; [ $n != 2 ] || { echo the last words; exit 7; }"#;
    let stopped = run(&project(script), "--json")
        .expect(1)
        .says("exited with code 7, and no test failed")
        .says("| the last words");
    assert_eq!(stopped.json()["summary"]["runs"], 2);
    let summary = &run(&project(script), "--json -n 4 --keep-going").expect(1).json()["summary"];
    assert_eq!(json!([summary["runs"], summary["green_runs"], summary["crashed_runs"]]), json!([4, 3, 1]));
}

#[test]
fn a_missing_stale_or_cut_report_is_never_a_pass() {
    run(&project("true"), "").expect(1).says("it wrote no report");
    run(&project(r#": > "$1""#), "").expect(1).says("is empty");
    run(&project(r#"echo hello > "$1""#), "").expect(1).says("is not a test report");
    run(&project(r#"echo '<testsuite><testcase name="a"/>' > "$1""#), "").expect(1).says("no final summary");
    let project = project("mkdir -p a/b; [ $n = 3 ] || report a/b/r.xml steady");
    let done = project.sh("flakehost run --json -r '**/*.xml' -- sh test.sh").expect(1).says("its report is stale");
    assert_eq!(done.json()["summary"]["green_runs"], 2);
}

#[test]
fn an_unknown_harness_counts_as_one_test() {
    let done = project("[ $n != 2 ]").sh("flakehost run -n 3 --json -- sh test.sh").expect(3);
    assert_eq!(done.says("no parser recognised").says("Tried:").says("--parser").verdicts(), ["sh test.sh flaky"]);
}

#[test]
fn no_command_and_no_tests_are_errors() {
    let project = project(r#"report "$1""#);
    project.flakehost(&["run"]).expect(2).says("no test command").says("flakehost init");
    project.flakehost(&["run", "--", "no-such-program"]).expect(2).says("cannot run `no-such-program`");
    project.flakehost(&["run", "--", "sh", "-c", "no-such-program"]).expect(2).says("not found");
    project.flakehost(&["run", "--parser", "junti", "--", "true"]).expect(2).says("Did you mean `junit`?");
    project.sh("flakehost run -j 2 -r r.xml -- true").expect(2).says("overwrite each other");
    run(&project, "").expect(2).says("the command ran no tests");
}

#[test]
fn runs_that_overlap_are_said_to() {
    // Each run waits for the other, so neither can end unless they overlap.
    let script = r#"until [ "$(wc -l < "$STATE/runs")" -ge 2 ]; do sleep 0.05; done; report "$1" steady"#;
    run(&project(script), "-n 2 -j 2").expect(0).says("2 runs overlapped");
}

/// Starts a child that would outlive the script, and notes its id.
const LEAVE_A_CHILD: &str = r#"sleep 600 & echo $! > "$STATE/child.new"; mv "$STATE/child.new" "$STATE/child""#;

fn wait_until(done: impl Fn() -> bool) {
    assert!((0..6000).any(|_| done() || (std::thread::sleep(Duration::from_millis(10)), false).1), "it never happened");
}

fn assert_the_child_ends(project: &Project) {
    wait_until(|| project.sh(r#"ps -o stat= -p "$(cat "$STATE/child")" | grep -v Z"#).stdout.is_empty());
}

#[test]
fn a_leftover_child_does_not_hang_the_run() {
    let project = project(&format!(r#"{LEAVE_A_CHILD}; report "$1" steady"#));
    run(&project, "-n 1").expect(0);
    assert_the_child_ends(&project);
}

#[test]
fn a_timeout_ends_the_whole_group_even_if_it_ignores_the_signal() {
    let project = project(&format!("trap '' TERM; {LEAVE_A_CHILD}; wait"));
    let done = run(&project, "--json --timeout 3s").expect(1).says("timed out after 3s");
    assert_eq!(done.json()["summary"]["crashed_runs"], 1);
    assert_the_child_ends(&project);
}

/// Sends flakehost a signal during the fourth run.
fn signalled(signal: &str) -> (Project, Done) {
    let project = project(&format!("if [ $n = 4 ]; then {LEAVE_A_CHILD}; wait; fi; {EVERY_THIRD}"));
    let mut command = project.command(FLAKEHOST);
    let child = command
        .args(["run", "--json", "--", "sh", "test.sh", "{out}"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let child = child.unwrap();
    wait_until(|| project.outside("state/child").exists());
    project.sh(&format!("kill -{signal} {}", child.id())).expect(0);
    (project, child.wait_with_output().unwrap().into())
}

#[test]
fn ctrl_c_keeps_the_finished_runs_and_prints_the_report() {
    let (project, done) = signalled("INT");
    let summary = &done.expect(130).json()["summary"];
    assert_eq!(json!([summary["runs"], summary["flaky"], summary["interrupted"]]), json!([3, 1, true]));
    assert_the_child_ends(&project);
}

#[test]
fn a_kill_in_mid_run_loses_no_finished_run() {
    let (project, _) = signalled("KILL");
    let done = project.flakehost(&["analyze", "--json"]).expect(3);
    assert_eq!((done.json()["summary"]["runs"].as_u64(), done.stderr.as_str()), (Some(3), ""));
}

#[test]
fn what_the_tests_write_is_no_part_of_the_revision() {
    let project = project(r#"echo $n > written.txt; [ $n = 1 ] && case=t:no || case=t; report "$1" $case"#);
    project.commit();
    run(&project, "-n 1").expect(1);
    run(&project, "-n 1").expect(0);
    assert_eq!(project.flakehost(&["analyze", "--json"]).expect(3).verdicts(), ["c::t flaky"]);
    assert_eq!(project.sh("git status --porcelain").stdout, "?? written.txt\n");
}

#[test]
fn a_new_file_of_the_users_is_an_edit_and_so_is_anything_outside_git() {
    for in_git in [true, false] {
        let project = project(r#"[ -e fix ] && case=t || case=t:no; report "$1" $case"#);
        in_git.then(|| project.commit());
        run(&project, "-n 2").expect(1);
        project.write("fix", "");
        run(&project, "-n 2").expect(0);
        assert_eq!(project.flakehost(&["analyze", "--json"]).expect(0).verdicts(), ["c::t fixed"]);
    }
}

#[test]
fn secrets_are_not_stored() {
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let project = project(&format!(r#"echo {token}; report "$1" "t:refused {token}""#));
    project.sh(&format!("flakehost run -n 1 -- sh test.sh {{out}} --token={token}")).expect(1);
    project.sh(&format!("grep -r {token} .flake")).expect(1);
}

#[test]
fn the_example_crate_runs() {
    // Its flakes are real, so only what does not depend on them is checked.
    let done = Project::copy_of("examples/flaky-crate").flakehost(&["run", "-n", "2", "--json"]);
    let summary = &done.json()["summary"];
    assert_eq!(json!([summary["runs"], summary["crashed_runs"], summary["tests"]]), json!([2, 0, 3]));
}
