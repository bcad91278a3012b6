//! What `scan` counts, what it leaves out, and what it keeps.

use serde_json::{Value, json};

use super::stand_in::*;
use super::{checkout, lines};
use crate::support::Project;

fn scan(project: &Project, args: &[&str]) -> Value {
    project.flakehost(&[&["scan", "--json", "--exit", "flaky=0"], args].concat()).expect(0).json()
}

fn junit(cases: &str) -> String {
    format!(r#"<testsuite name="s">{cases}<testcase classname="Cart" name="steady"/></testsuite>"#)
}

#[test]
fn tests_jobs_and_their_cost_are_reported_and_go_into_the_ledger() {
    let (github, project) = checkout();
    github.add(flake(50, "test_pay"));
    let on_windows = || failing("win", "test_pay").on("windows-2025");
    let twice = Run::new(30, [on_windows(), Job::lost("docs")]).rerun([on_windows(), Job::passed("docs")]);
    github.add(twice.rerun([Job::passed("win").on("windows-2025")]));
    github.add(Run::new(20, [Job::timed_out("e2e")]).rerun([Job::passed("e2e")]));
    github.add(Run::new(10, [failing("test", "test_real")]));
    github.add(Run::new(5, [Job::passed("test")]));

    let found = scan(&project, &[]);
    assert_eq!(
        lines(&found["tests"], &["id", "failures", "commits", "os"]),
        [r#"t.py::test_pay 3 2 ["linux","windows"]"#]
    );
    assert_eq!(lines(&found["jobs"], &["job", "cause", "failures"]), ["e2e job-timeout 1", "docs runner-lost 1"]);
    assert_eq!(found["cost"], json!({ "runner_seconds": 1500, "red_seconds": 7200, "share_fixed_by_rerun": 0.75 }));

    let ledger = project.read(".flake/runs.jsonl");
    let text = project.flakehost(&["scan"]).expect(3).stdout;
    assert_eq!(project.read(".flake/runs.jsonl"), ledger);
    insta::with_settings!({ filters => vec![(r"\d{4}-\d\d-\d\d", "YYYY-MM-DD")] }, { insta::assert_snapshot!(text) });
    assert_eq!(project.flakehost(&["analyze", "--json"]).verdicts(), ["t.py::test_pay flaky"]);
}

#[test]
fn roll_ups_policy_checks_cancelled_jobs_and_copies_are_not_counted() {
    for omits_copies in [false, true] {
        let (github, project) = checkout();
        github.world().omits_copies = omits_copies;
        let reason = "The strategy configuration was canceled because \"test\" failed";
        let first = [
            failing("test", "test_pay"),
            failing("never re-run", "test_real"),
            Job::cancelled("sibling", &pytest(&[("test_killed", "KeyboardInterrupt")]), reason),
            Job::failed("All checks passed", ""),
            Job::failed("Validate PR title", "No release type found in the title"),
        ];
        let second = ["sibling", "All checks passed", "Validate PR title"].map(Job::passed);
        github.add(Run::new(9, first).rerun(second).rerun([Job::passed("test")]));

        let found = scan(&project, &[]);
        assert_eq!(lines(&found["tests"], &["id", "failures"]), ["t.py::test_pay 1"]);
        assert_eq!((&found["jobs"], &found["cost"]["runner_seconds"]), (&json!([]), &json!(300)));
    }
}

#[test]
fn nothing_but_a_pass_of_the_same_job_in_the_same_run_makes_a_flake() {
    let (github, project) = checkout();
    let one_head = |run: Run| Run { sha: "ab".repeat(20), ..run.pull_request("topic") };
    github.add(one_head(Run::new(9, [failing("test", "test_other_run")])));
    github.add(one_head(Run::new(8, [Job::passed("test")])));
    github.add(Run::new(7, [failing("twin", "test_twin"), Job::passed("twin")]).rerun([Job::passed("twin")]));
    let let_through = Job { conclusion: "success", ..failing("test", "test_allowed_to_fail") };
    github.add(Run::new(6, [failing("test", "test_allowed_to_fail")]).rerun([let_through]));
    assert_eq!(project.flakehost(&["scan", "--json"]).expect(0).json()["tests"], json!([]));
}

#[test]
fn a_mass_failure_or_a_test_that_died_with_its_job_is_the_job_s() {
    let (github, project) = checkout();
    let names: Vec<String> = (0..11).map(|n| format!("test_{n}")).collect();
    let many = pytest(&names.iter().map(|name| (name.as_str(), TIMEOUT)).collect::<Vec<_>>());
    let died = Job { log: failing("slow", "test_died").log, ..Job::timed_out("slow") };
    github.add(Run::new(3, [Job::failed("db", &many), died]).rerun(["db", "slow"].map(Job::passed)));
    let found = scan(&project, &[]);
    assert_eq!(
        (&found["tests"], lines(&found["jobs"], &["cause"])),
        (&json!([]), vec!["many-tests".into(), "job-timeout".into()])
    );
}

#[test]
fn a_runner_s_own_retry_counts_even_if_nobody_re_ran_the_job() {
    let (github, project) = checkout();
    let results = "t.py::test_retried RERUN [ 50%]\nt.py::test_retried PASSED [ 50%]\nt.py::test_real FAILED [100%]";
    let output = pytest(&[("test_real", "assert 1 == 2")]).replace("t.py ...F [100%]", results);
    github.add(Run::new(3, [Job::failed("test", &output)]));
    assert_eq!(lines(&scan(&project, &[])["tests"], &["id", "failures"]), ["t.py::test_retried 1"]);
}

#[test]
fn days_workflow_and_branch_narrow_a_scan_even_when_the_ledger_holds_more() {
    let (github, project) = checkout();
    github.add(flake(24 * 10, "test_old"));
    github.add(Run { workflow: "Nightly".into(), ..flake(9, "test_nightly") });
    github.add(flake(5, "test_topic").pull_request("fix/a+b"));
    let ids = |args: &[&str]| lines(&scan(&project, args)["tests"], &["id"]).join(" ").replace("t.py::test_", "");
    assert_eq!(ids(&[]), "topic nightly old");
    assert_eq!(ids(&["--days", "7"]), "topic nightly");
    assert_eq!([ids(&["--workflow", "nightly.yml"]), ids(&["--workflow", "Nightly"])], ["nightly"; 2]);
    assert_eq!(ids(&["--branch", "fix/a+b"]), "topic");
    project.flakehost(&["scan", "--workflow", "nope"]).expect(2).says("nightly.yml");
}

#[test]
fn artifacts_give_rates_and_the_retries_inside_green_jobs() {
    let (github, project) = checkout();
    let report = |name, cases: &str| Artifact::zip(name, &[("out/junit.xml", &junit(cases)), ("notes.txt", "hello")]);
    let case = |inside: &str| format!(r#"<testcase classname="Cart" name="pay">{inside}</testcase>"#);
    let green = || Run::new(9, [Job::passed("test")]);
    github.add(green().artifact(report("junit-1", &case(r#"<flakyFailure message="timeout"/>"#))));
    github.add(green().artifact(Artifact { bytes: junit(&case("")).into(), ..report("junit-unzipped", "") }));
    github.add(
        green().artifact(Artifact { expired: true, ..report("junit-1", "") }).artifact(report("coverage", &case(""))),
    );
    let silent = Run::new(5, [Job::failed("test", "see the report")]).rerun([Job::passed("test")]);
    let second = Artifact { attempt: 1, ..report("junit-2", &case("")) };
    github.add(silent.artifact(report("junit-1", &case(r#"<failure message="timeout"/>"#))).artifact(second));

    let found = scan(&project, &["--artifacts", "junit-*"]);
    assert_eq!(lines(&found["tests"], &["failures", "runs", "rate"]), ["2 5 0.4"]);
    github.take_requests();
    assert_eq!(scan(&project, &["--artifacts", "junit-*"]), found);
    assert!(github.take_requests().iter().filter(|seen| seen.counted).count() <= 4);
}

#[test]
fn a_kept_ledger_outlives_the_runs_until_its_own_limit() {
    let (github, project) = checkout();
    github.add(flake(24 * 20, "test_old"));
    github.add(flake(24, "test_new"));
    let ids = |args: &[&str]| lines(&scan(&project, &[&["--ledger", "flakes.jsonl"], args].concat())["tests"], &["id"]);
    assert_eq!(ids(&[]).len(), 2);
    assert!(project.read("flakes.jsonl").len() < 4000 && !project.path(".flake").exists());

    github.world().runs.remove(0);
    github.world().runs[0].attempts[0][0].log_expired = true;
    assert_eq!(ids(&["--no-cache"]), ["t.py::test_new", "t.py::test_old"]);
    assert_eq!(ids(&["--keep-days", "10"]), ["t.py::test_new"]);
    assert!(!project.read("flakes.jsonl").contains("test_old"));
}

#[test]
fn an_incremental_scan_finds_an_old_run_that_was_re_run_since() {
    let (github, project) = checkout();
    let mut run = Run::new(25, [failing("test", "test_pay")]);
    run.created += jiff::SignedDuration::from_mins(45);
    github.add(run.rerun([Job::passed("test")]));
    assert_eq!(lines(&scan(&project, &["--days", "1", "--ledger", "l.jsonl"])["tests"], &["id"]), ["t.py::test_pay"]);
}

#[test]
fn a_repeat_scan_is_all_but_free_and_a_new_parser_rereads_the_cached_logs() {
    let (github, project) = checkout();
    for hours in 0..250 {
        github.add(Run::new(hours * 2, [Job::passed("test")]));
    }
    github.add(Run::new(9, [Job::lost("docs")]).rerun([Job::passed("docs")]));
    let browser = Job::failed("e2e", "Browser step: log in\nError: no such button");
    github.add(Run::new(3, [browser]).rerun([Job::passed("e2e")]));
    let counted =
        || github.take_requests().into_iter().filter(|seen| seen.counted).map(|seen| seen.line).collect::<Vec<_>>();
    let first = scan(&project, &[]);
    counted();
    assert_eq!((scan(&project, &[]), counted().len()), (first, 1), "only the missing .flake.toml is asked for again");

    let reread = scan(&project, &["--marker", "Browser step:"]);
    assert_eq!(
        (lines(&reread["tests"], &["id"]), lines(&reread["jobs"], &["job"])),
        (vec!["log in".into()], vec!["docs".into()])
    );
    assert_eq!(counted().iter().filter(|line| line.ends_with("/logs")).count(), 1, "only the lost runner's");
    assert!(project.read(".flake/runs.jsonl").contains("log in"));
}

#[test]
fn another_repository_stays_out_of_this_checkout_s_ledger() {
    let (github, project) = checkout();
    github.add(flake(3, "test_pay"));
    project.sh("git remote set-url origin https://github.com/acme/other").expect(0);
    project.flakehost(&["scan", "acme/shop"]).expect(3).says("Not stored");
    assert!(!project.path(".flake").exists());
}

#[test]
fn a_job_is_one_row_whatever_its_runs_are_called_and_a_run_is_red_by_its_jobs() {
    let (github, project) = checkout();
    for title in ["Add tax", "Fix tax"] {
        github.add(Run { title: Some(title.into()), ..Run::new(9, [Job::lost("web")]).rerun([Job::passed("web")]) });
    }
    github.add(Run::new(8, [Job::timed_out("web")]));
    github.add(Run { conclusion: Some("cancelled"), ..Run::new(8, [failing("test", "test_sum")]) });
    github.add(Run::new(7, [Job::cancelled("web", "", "The run was canceled by @someone.")]));
    github.add(Run { conclusion: Some("success"), ..Run::new(6, []).rerun([failing("nightly", "test_sum")]) });
    let report = project.flakehost(&["scan", "--json"]).json();
    assert_eq!(lines(&report["jobs"], &["workflow", "job", "failures"]), ["CI web 2"]);
    assert_eq!((&report["summary"]["red_runs"], &report["summary"]["fixed_by_rerun"]), (&4.into(), &2.into()));
}
