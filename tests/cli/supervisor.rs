//! How a command is ended, and what happens when flakehost's own streams or signals misbehave.

#![cfg(target_os = "linux")]

use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::json;

use crate::support::{FLAKEHOST, Project};

const PASS: &str = "echo 1..1; echo ok 1 - a";
/// About 300 KB of passing results, which is more than a pipe holds.
const MANY_PASSES: &str = "seq 20000 | sed 's/.*/ok & - t&/'; echo 1..20000";

/// A project whose `test.sh` is this script. There, `note NAME TEXT` writes a whole file in `$STATE`, and `await NAME`
/// waits for one.
fn project(script: &str) -> Project {
    let prelude = r#"note() { echo "$2" > "$STATE/$1.new"; mv "$STATE/$1.new" "$STATE/$1"; }
await() { until [ -e "$STATE/$1" ]; do sleep 0.02; done; }"#;
    let project = Project::new();
    project.write("prelude.sh", prelude).write("test.sh", format!(". ./prelude.sh\n{script}\n"));
    project
}

fn start(project: &Project, command: &str, stdout: impl Into<Stdio>) -> Child {
    let script = format!("exec {command} -- sh test.sh");
    project.command("sh").args(["-c", &script]).stdout(stdout).stderr(Stdio::null()).spawn().unwrap()
}

fn wait_until(mut done: impl FnMut() -> bool) {
    assert!((0..6000).any(|_| done() || (std::thread::sleep(Duration::from_millis(20)), false).1), "it never happened");
}

fn wait_for_note(project: &Project, name: &str) {
    wait_until(|| project.outside("state").join(name).exists());
}

fn exit_code(mut child: Child) -> Option<i32> {
    wait_until(|| child.try_wait().unwrap().is_some());
    child.wait().unwrap().code()
}

fn is_running(project: &Project, note: &str) -> bool {
    !project.sh(&format!(r#"ps -o stat= -p "$(cat "$STATE/{note}")" | grep -v Z"#)).stdout.is_empty()
}

fn signal(project: &Project, child: &Child, name: &str) {
    project.sh(&format!("kill -{name} {}", child.id())).expect(0);
}

#[test]
fn a_reader_that_starts_after_the_suite_has_ended_gets_all_of_a_green_gate() {
    let project = project(&format!("{MANY_PASSES}; note done"));
    let gate = start(&project, "flakehost gate", Stdio::piped());
    wait_for_note(&project, "done");
    let output = gate.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(0));
    assert_eq!(String::from_utf8_lossy(&output.stdout).lines().filter(|line| line.starts_with("ok ")).count(), 20000);
}

#[test]
fn a_non_blocking_stdout_loses_nothing() {
    let project = project(&format!("{MANY_PASSES}; note done"));
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    theirs.set_nonblocking(true).unwrap();
    let gate = start(&project, "flakehost gate", OwnedFd::from(theirs));
    wait_for_note(&project, "done");
    let mut text = String::new();
    ours.read_to_string(&mut text).unwrap();
    assert_eq!((exit_code(gate), text.lines().filter(|line| line.starts_with("ok ")).count()), (Some(0), 20000));
}

#[test]
fn a_closed_stdout_changes_no_verdict() {
    for (script, code) in [(MANY_PASSES, 0), ("echo 1..1; echo not ok 1 - a; exit 1", 1)] {
        let project = project(&format!("await closed; {script}"));
        let mut gate = start(&project, "flakehost gate", Stdio::piped());
        drop(gate.stdout.take());
        project.sh(r#"touch "$STATE/closed""#);
        assert_eq!(exit_code(gate), Some(code));
    }
}

#[test]
fn a_signal_is_obeyed_while_nothing_reads_stdout() {
    let project = project(&format!("{MANY_PASSES}; note suite $$; exec sleep 600"));
    let gate = start(&project, "flakehost gate", Stdio::piped());
    wait_for_note(&project, "suite");
    signal(&project, &gate, "TERM");
    assert_eq!(exit_code(gate), Some(130));
    assert!(!is_running(&project, "suite"));
}

#[test]
fn a_timeout_is_obeyed_while_nothing_reads_stdout() {
    let project = project("exec yes");
    assert_eq!(exit_code(start(&project, "flakehost gate --timeout 1s", Stdio::piped())), Some(1));
}

#[test]
fn a_runner_behind_a_shell_may_clean_up_after_the_shell_has_gone() {
    let project = project("sh runner.sh $$; echo done");
    let runner = r#". ./prelude.sh
trap 'while ps -o stat= -p $1 | grep -qv Z; do :; done; note cleaned; exit 1' TERM
note started; sleep 600 & wait"#;
    project.write("runner.sh", runner);
    let run = start(&project, "flakehost run -n 1", Stdio::null());
    wait_for_note(&project, "started");
    signal(&project, &run, "TERM");
    assert_eq!(exit_code(run), Some(130));
    assert!(project.outside("state/cleaned").exists());
}

#[test]
fn a_hangup_interrupts_unless_it_is_ignored() {
    for (command, code) in [("nohup flakehost run -n 2", 0), ("env --default-signal=HUP flakehost run -n 2", 130)] {
        let rest = if code == 0 { "await sent" } else { "sleep 600" };
        let project = project(&format!("note started; {rest}; {PASS}"));
        let run = start(&project, command, Stdio::null());
        wait_for_note(&project, "started");
        signal(&project, &run, "HUP");
        project.sh(r#"touch "$STATE/sent""#);
        assert_eq!(exit_code(run), Some(code), "{command}");
    }
}

#[test]
fn the_suite_ends_when_flakehost_is_killed_even_if_it_ignores_the_request() {
    let project = project("trap '' TERM; sleep 600 & note child $!; wait");
    let run = start(&project, "flakehost run -n 1", Stdio::null());
    wait_for_note(&project, "child");
    signal(&project, &run, "KILL");
    assert_eq!(exit_code(run), None);
    wait_until(|| !is_running(&project, "child"));
}

const DAEMON: &str = "setsid sh -c '. ./prelude.sh; note daemon $$; exec sleep 600'";

#[test]
fn a_daemon_that_holds_the_output_is_ended() {
    let project = project(&format!("{DAEMON} & await daemon; {PASS}"));
    project.sh("flakehost run -n 1 -- sh test.sh").expect(0).says("behind with its output open");
    assert!(!is_running(&project, "daemon"));
}

#[test]
fn a_daemon_that_let_go_of_the_output_is_named_and_spared() {
    let project = project(&format!("{DAEMON} > /dev/null 2>&1 & await daemon; {PASS}"));
    let done = project.sh("flakehost run -n 1 -- sh test.sh");
    let id = project.sh(r#"id=$(cat "$STATE/daemon"); kill $id && echo $id"#).expect(0).stdout;
    done.expect(0).says(&format!("(process {}) running in the background", id.trim()));
}

#[test]
fn an_interrupted_run_takes_its_daemons_with_it() {
    let project = project(&format!("{DAEMON} > /dev/null 2>&1 & sleep 600"));
    let run = start(&project, "flakehost run -n 1", Stdio::null());
    wait_for_note(&project, "daemon");
    signal(&project, &run, "INT");
    assert_eq!(exit_code(run), Some(130));
    assert!(!is_running(&project, "daemon"));
}

#[test]
fn in_a_terminal_a_suite_that_asks_for_a_password_is_told_that_it_has_none() {
    let project = project(&format!("(read password < /dev/tty) || echo '# no terminal'; {PASS}"));
    let script = format!("script -qec \"'{FLAKEHOST}' gate --timeout 2m -- sh test.sh\" /dev/null < /dev/null");
    project.sh(&script).expect(0).says("# no terminal");
}

#[test]
fn a_runner_that_reports_and_then_hangs_keeps_its_results() {
    let report = r#"<testsuite><testcase name="a">'$result'</testcase><testcase name="b"/></testsuite>"#;
    let script = format!(r#"[ -e "$STATE/ran" ] || result='<failure/>'; note ran; echo '{report}' > "$1"; sleep 600"#);
    let done = project(&script).sh("flakehost run -n 2 --keep-going --json --timeout 4s -- sh test.sh {out}").expect(1);
    let summary = &done.json()["summary"];
    assert_eq!(json!([summary["crashed_runs"], summary["green_runs"], summary["tests"]]), json!([2, 0, 2]));
    assert_eq!(done.verdicts(), ["a flaky"]);
}
