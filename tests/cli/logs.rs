//! `parse` on CI logs: steps, job causes, announced steps and excerpts.

use serde_json::Value;

use crate::support::Project;

const FAILS: &str = "running 2 tests\ntest adds ... ok\ntest divides ... FAILED\n\nfailures:\n    divides\n\n\
                     test result: FAILED. 1 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s\n";
const EXIT: &str = "##[error]Process completed with exit code 1.\n";

/// A GitHub Actions log of these scripts, each with its output.
fn job(steps: &[(&str, &str)]) -> String {
    let step = |(script, output): &(&str, &str)| {
        format!("##[group]Run {script}\n{script}\nshell: bash\n##[endgroup]\n{output}")
    };
    let text = steps.iter().map(step).collect::<String>() + "Post job cleanup.\nError: read ECONNRESET\n";
    text.lines().map(|line| format!("2026-01-02T03:04:05.1234567Z {line}\n")).collect()
}

fn parse(log: impl AsRef<[u8]>, flags: &[&str]) -> Value {
    let project = Project::new();
    project.write("job.log", log).flakehost(&[&["parse", "job.log", "--json"], flags].concat()).expect(0).json()
}

fn names(parsed: &Value, outcome: &str) -> Vec<String> {
    let tests = parsed["tests"].as_array().unwrap().iter().filter(|test| test["attempts"][0] == outcome);
    tests.map(|test| test["name"].as_str().unwrap().into()).collect()
}

#[test]
fn a_log_reads_the_same_however_it_was_saved() {
    let log = job(&[("cargo test", &format!("{FAILS}{EXIT}"))]);
    let clean = parse(&log, &[]);
    assert_eq!(names(&clean, "failed"), ["divides"]);
    assert_eq!(clean["cause"], Value::Null);
    let from_gh: String = log.lines().map(|line| format!("unit\tUNKNOWN STEP\t{line}\n")).collect();
    let from_powershell =
        format!("\u{feff}{}", log.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [from_gh.into_bytes(), from_powershell, log.replace("FAILED", "^[[31mFAILED^[[0m").into_bytes()] {
        assert_eq!(parse(saved, &[])["tests"], clean["tests"]);
    }
}

#[test]
fn a_step_that_passed_gives_its_passes_and_not_its_failures() {
    let lint = format!("src/a.ts(3,7): error TS2322: wrong type\n{EXIT}");
    for (steps, cause) in
        [(&[("./expect-failure", FAILS)][..], None), (&[("./expect-failure", FAILS), ("tsc", &lint)], Some("build"))]
    {
        let parsed = parse(job(steps), &[]);
        assert_eq!((names(&parsed, "passed"), names(&parsed, "failed")), (vec!["adds".into()], vec![]));
        assert_eq!(parsed["cause"]["category"].as_str(), cause);
    }
}

#[test]
fn a_later_step_can_fail_for_the_tests() {
    let said = format!("Some tests failed\n{EXIT}");
    for last in [("exit $STATUS", EXIT), ("./check", &said)] {
        assert_eq!(names(&parse(job(&[("cargo test || true", FAILS), last]), &[]), "failed"), ["divides"]);
    }
}

#[test]
fn only_the_failed_steps_output_names_a_cause() {
    let steps = [
        ("./warm-up", "No space left on device\n"),
        ("./deploy || grep 'out of memory' log", &format!("fatal: no tag\n{EXIT}")),
    ];
    let cause = &parse(job(&steps), &[])["cause"];
    assert_eq!((&cause["category"], &cause["evidence"]), (&"unknown".into(), &"fatal: no tag".into()));
}

#[test]
fn an_announced_step_is_a_test_when_no_harness_names_one() {
    let script = format!("Browser step: open\nBrowser step: log in\nTimeoutError: no button\n{EXIT}");
    let log = job(&[("./smoke", "Browser step: earlier\nError: handled\n"), ("./e2e 'Browser step: all'", &script)]);
    let parsed = parse(&log, &["--marker", "Browser step:"]);
    assert_eq!(names(&parsed, "failed"), ["log in"]);
    assert_eq!(parsed["tests"][1]["message"], "TimeoutError: no button");
    assert_eq!(parse(&log, &[])["tests"], Value::Array(vec![]));

    let both = job(&[("cargo test", &format!("Browser step: open\n{FAILS}{EXIT}"))]);
    assert_eq!(names(&parse(both, &["--marker", "Browser step:"]), "failed"), ["divides"]);
}

#[test]
fn secrets_reach_neither_the_evidence_nor_the_excerpt() {
    let error =
        format!("fatal: /home/ada/app: ada@example.org: https://ada:hunter2@example.org: Connection reset\n{EXIT}");
    let log = job(&[("git push", &error)]);
    assert!(!parse(&log, &[]).to_string().contains("hunter2"));
    let project = Project::new();
    let done = project.write("job.log", log).flakehost(&["parse", "job.log", "--excerpt"]).expect(0);
    done.says("fatal: ~/app: [redacted]: https://ada:[redacted]@example.org: Connection reset");
}

#[test]
fn a_file_that_is_not_a_log_is_named() {
    let project = Project::new();
    project.write("core", [0_u8; 64]).flakehost(&["parse", "core"]).expect(2).says("core is not text");
}

#[test]
fn announced_steps_count_as_passes_under_run() {
    let script = "echo 'Step: open'; echo 'Step: pay'; [ -e \"$STATE/seen\" ] || { : > \"$STATE/seen\"; echo 'Error: no'; exit 1; }";
    let done = Project::new().flakehost(&["run", "-n", "3", "--json", "--marker", "Step:", "--", "sh", "-c", script]);
    let report = done.expect(3).json();
    assert_eq!((&report["tests"][0]["id"], &report["tests"][0]["verdict"]), (&"pay".into(), &"flaky".into()));
    assert_eq!((&report["tests"][0]["runs"], &report["summary"]["tests"]), (&3.into(), &2.into()));
}
