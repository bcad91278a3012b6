//! Each verdict of `why`, and the cases in which it must not recommend a re-run.

use super::stand_in::*;
use super::{checkout, lines};
use crate::support::Project;

/// The recommendation and the verdicts, after checking that the exit code agrees.
#[track_caller]
fn why(project: &Project, args: &[&str]) -> String {
    let done = project.flakehost(&[&["why", "--json"], args].concat());
    let answer = done.json();
    let recommendation = answer["recommendation"].as_str().unwrap();
    done.expect(
        [("investigate", 1), ("unclear", 3)]
            .iter()
            .find(|(name, _)| *name == recommendation)
            .map_or(0, |found| found.1),
    );
    format!("{recommendation}: {}", lines(&answer["findings"], &["verdict"]).join(" "))
}

fn change(jobs: impl Into<Vec<Job>>) -> Run {
    Run::new(2, jobs).pull_request("topic")
}

#[test]
fn a_test_is_judged_by_how_often_it_has_recovered_with_this_signature() {
    let (github, project) = checkout();
    let run = github.add(change([failing("test", "test_pay"), Job::failed("ci-ok", "")]));
    assert_eq!(why(&project, &[&run]), "investigate: looks-real");
    github.add(flake(30, "test_pay"));
    assert_eq!(why(&project, &[&run]), "rerun: probably-flaky");
    github.add(flake(20, "test_pay"));
    assert_eq!(why(&project, &[&run]), "rerun: known-flaky");

    let new_signature =
        github.add(change([Job::failed("test", &pytest(&[("test_pay", "NameError: name 'x' is not defined")]))]));
    assert_eq!(why(&project, &[&new_signature]), "investigate: looks-real");
    let twice = github.add(change([failing("test", "test_pay")]).rerun([failing("test", "test_pay")]));
    assert_eq!(why(&project, &[&twice]), "investigate: looks-real");
    let copied = github.add(change([failing("test", "test_pay"), Job::lost("docs")]).rerun([Job::passed("docs")]));
    assert_eq!(why(&project, &[&copied]), "rerun: known-flaky");
    let log_gone = Job { log_expired: true, ..failing("test", "test_pay") };
    let perhaps_twice = github.add(change([log_gone]).rerun([failing("test", "test_pay")]));
    assert_eq!(why(&project, &[&perhaps_twice]), "unclear: unclear");
    // The default branch has just met the old flake, which says nothing for the new error.
    github.add(Run::new(1, [failing("test", "test_pay")]));
    assert_eq!(why(&project, &[&new_signature]), "investigate: looks-real");
}

#[test]
fn a_flaky_test_hides_nothing_that_failed_beside_it() {
    let (github, project) = checkout();
    github.add(flake(30, "test_pay"));
    let flaky = pytest(&[("test_pay", TIMEOUT)]);
    let unnamed = github.add(change([Job::failed("test", &flaky.replace("1 failed", "2 failed"))]));
    assert_eq!(why(&project, &[&unnamed]), "unclear: unclear probably-flaky");
    let second_step = format!(
        "{flaky}##[error]Process completed with exit code 1.\n##[group]Run tsc\ntsc\nshell: bash\n##[endgroup]\n{BUILD_ERROR}"
    );
    let with_lint = github.add(change([Job::failed("test", &second_step)]));
    assert_eq!(why(&project, &[&with_lint]), "investigate: looks-real probably-flaky");

    let mixed =
        [Job::failed("test", &pytest(&[("test_pay", TIMEOUT), ("test_sum", "assert 1 == 2")])), Job::lost("docs")];
    let url = format!("https://github.com/acme/shop/actions/runs/{}", github.add(change(mixed)));
    insta::assert_snapshot!(project.flakehost(&["why", &url]).expect(1).stdout);
    let findings = &project.flakehost(&["why", &url, "--json"]).json()["findings"];
    assert_eq!(
        lines(findings, &["job", "test", "red_herring"]),
        ["test t.py::test_sum false", "docs null true", "test t.py::test_pay true"]
    );
}

#[test]
fn a_job_that_names_no_test_is_judged_by_its_cause() {
    let (github, project) = checkout();
    let cases = [
        (change([Job::failed("test", NETWORK_FAULT)]), "rerun: infrastructure"),
        (change([Job::lost("test")]), "rerun: infrastructure"),
        (change([Job::timed_out("test")]), "rerun: infrastructure"),
        (change([Job::lost("test")]).rerun([Job::lost("test")]), "unclear: unclear"),
        (change([Job::failed("test", "done")]), "unclear: unclear"),
        (change([Job::failed("test", "Segmentation fault (core dumped)")]), "unclear: unclear"),
        (
            change([Job { log_expired: true, ..Job::failed("test", "") }, Job::lost("docs")]),
            "unclear: unclear infrastructure",
        ),
        (change([Job::failed("All checks passed", "")]), "unclear: unclear"),
        (change([Job::failed("build", BUILD_ERROR)]), "investigate: looks-real"),
        (change([Job::failed("DCO", "A commit is not signed off")]), "investigate: policy-check"),
        (Run { conclusion: Some("startup_failure"), ..change([]) }, "investigate: looks-real"),
        (
            change([Job::cancelled("test", "", "Canceling since a higher priority waiting request exists")]),
            "unclear: unclear",
        ),
        (Run { conclusion: Some("action_required"), ..change([]) }, "unclear: unclear"),
        (Run { conclusion: Some("cancelled"), ..change([]) }, "unclear: unclear"),
        (Run { conclusion: Some("timed_out"), ..change([]) }, "unclear: unclear"),
        (Run { conclusion: Some("stale"), ..change([Job::passed("test")]) }, "unclear: unclear"),
        (Run { conclusion: Some("skipped"), ..change([]) }, "nothing-failed: "),
        (Run { title: Some("Fix the PR title".into()), ..change([Job::failed("test", "done")]) }, "unclear: unclear"),
        (Run { workflow: "DCO".into(), ..change([Job::failed("test", "done")]) }, "investigate: policy-check"),
        (change([Job::passed("test")]), "nothing-failed: "),
    ];
    for (number, (run, expected)) in cases.into_iter().enumerate() {
        assert_eq!(why(&project, &[&github.add(run)]), expected, "case {number}");
    }
}

#[test]
fn already_failing_needs_the_default_branch_s_own_latest_finished_run() {
    let (github, project) = checkout();
    let broken = |hours| Run::new(hours, [failing("test", "test_sum"), Job::failed("build", BUILD_ERROR)]);
    let run = github.add(broken(2).pull_request("topic").rerun([failing("test", "test_sum")]));
    github.add(Run { fork: Some("someone/shop".into()), ..broken(3).pull_request("main") });
    github.add(Run { workflow: "Nightly".into(), ..broken(3) });
    assert_eq!(why(&project, &[&run]), "investigate: looks-real looks-real");

    let first_broken = github.add(broken(9));
    let second_broken = github.add(broken(8));
    github.add(Run { finished: false, ..Run::new(1, [Job::passed("test")]) });
    assert_eq!(why(&project, &[&run]), "rerun: already-failing already-failing");
    assert_eq!(why(&project, &[&first_broken]), "investigate: looks-real looks-real");
    assert_eq!(why(&project, &[&second_broken]), "investigate: already-failing already-failing");
    let other_error =
        github.add(change([Job::failed("build", "src/pay.ts(1,1): error TS2304: Cannot find name 'fee'.")]));
    assert_eq!(why(&project, &[&other_error]), "investigate: looks-real");

    github.add(Run::new(7, [Job::passed("test")]));
    assert_eq!(why(&project, &[&run]), "investigate: looks-real looks-real");
}

#[test]
fn a_failure_stands_until_its_job_passes() {
    let (github, project) = checkout();
    let broken = || change([failing("test", "test_sum")]);
    let stopped = || [Job::cancelled("test", "", "The run was canceled by @someone.")];
    for run in [
        broken().rerun(stopped()),
        Run { finished: false, ..broken().rerun([Job::running("test")]) },
        broken().rerun(stopped()).rerun(stopped()),
        broken().rerun([Job::new("test", "skipped", None)]).rerun([Job::new("other", "cancelled", None)]),
    ] {
        assert_eq!(why(&project, &[&github.add(run)]), "investigate: looks-real");
    }
    assert_eq!(
        why(&project, &[&github.add(broken().rerun([Job::passed("test")]).rerun(stopped()))]),
        "unclear: unclear"
    );
}

#[test]
fn a_job_that_is_allowed_to_fail_is_seen_in_a_green_run_and_excuses_only_itself() {
    let (github, project) = checkout();
    let nightly = || failing("nightly", "test_syntax");
    let green = github.add(Run { conclusion: Some("success"), ..Run::new(9, [Job::passed("stable"), nightly()]) });
    assert_eq!(why(&project, &[&green]), "nothing-failed: looks-real");
    project.flakehost(&["why", &green]).says("The run passed, but");
    let unlucky = github.add(change([Job::failed("stable", NETWORK_FAULT), nightly()]));
    assert_eq!(why(&project, &[&unlucky]), "rerun: already-failing infrastructure");
    let spread = github.add(change([failing("stable", "test_syntax"), nightly()]));
    assert_eq!(why(&project, &[&spread]), "investigate: looks-real already-failing");
}

#[test]
fn with_no_run_named_a_cancelled_run_counts_until_a_later_one_replaces_it() {
    let (github, project) = checkout();
    project.sh("git checkout -q -b topic").expect(0);
    github.add(Run::new(9, [Job::timed_out("test")]).pull_request("topic"));
    assert_eq!(why(&project, &[]), "rerun: infrastructure");
    github.add(Run::new(8, [Job::passed("test")]).pull_request("topic"));
    assert_eq!(why(&project, &[]), "nothing-failed: ");
}

#[test]
fn the_rules_are_the_default_branch_s_and_never_flaky_beats_all_else() {
    let (github, project) = checkout();
    let run = github.add(change([failing("test", "test_pay")]));
    let quarantine = "[[quarantine]]\ntest = 't.py::test_pay'\nreason = 'slow sandbox'\n";
    let on_main = |text: &str| github.world().files.insert(".flake.toml".into(), text.into());
    project.write(".flake.toml", format!("{quarantine}[run]\ncommand = 'touch ran'\n"));
    assert_eq!(why(&project, &[&run]), "investigate: looks-real");
    on_main(&format!("{quarantine}expires = 2020-01-01\n"));
    assert_eq!(why(&project, &[&run]), "investigate: looks-real");
    on_main(quarantine);
    assert_eq!(why(&project, &[&run]), "rerun: known-flaky");

    github.world().denied = vec!["contents=read"];
    project.flakehost(&["why", &run]).expect(1).says("quarantine and never_flaky are not applied");
    project.commit();
    project.sh("git update-ref refs/remotes/origin/main HEAD").expect(0);
    assert_eq!(why(&project, &[&run]), "rerun: known-flaky");

    github.world().denied.clear();
    github.add(flake(30, "test_pay"));
    github.add(Run::new(9, [failing("test", "test_pay")]));
    on_main(&format!("{quarantine}[[never_flaky]]\ntest = 't.py::*'\n"));
    assert_eq!(why(&project, &[&run]), "investigate: looks-real");
    assert!(!project.path("ran").exists());
}

#[test]
fn with_no_run_named_it_is_this_branch_s_latest_failed_one() {
    let (github, project) = checkout();
    project.sh("git checkout -q -b topic").expect(0);
    assert_eq!(why(&project, &[]), "nothing-failed: ");
    github.add(Run::new(9, [Job::failed("build", BUILD_ERROR)]).pull_request("topic"));
    github.add(Run::new(8, [Job::lost("test")]).pull_request("topic"));
    github.add(Run { fork: Some("someone/shop".into()), ..change([Job::failed("build", BUILD_ERROR)]) });
    github.add(Run::new(1, [Job::failed("build", BUILD_ERROR)]));
    assert_eq!(why(&project, &[]), "rerun: infrastructure");
}

#[test]
fn a_saved_log_is_judged_against_the_ledger_without_a_request() {
    let (github, project) = checkout();
    project.write("flaky.log", pytest(&[("test_pay", "TimeoutError: no reply after 9s")]).replace('\n', "\r\n"));
    project.write("network.log", NETWORK_FAULT).write("empty.log", "");
    project.write(
        "green.log",
        "===== test session starts =====\ncollected 1 item\n\nt.py . [100%]\n\n===== 1 passed in 0.01s =====\n",
    );
    assert_eq!(why(&project, &["--log", "flaky.log"]), "investigate: looks-real");
    github.add(flake(30, "test_pay"));
    project.flakehost(&["scan"]).expect(3);
    github.take_requests();
    let answers = ["flaky.log", "network.log", "empty.log", "green.log"].map(|log| why(&project, &["--log", log]));
    assert_eq!(answers, ["rerun: probably-flaky", "rerun: infrastructure", "unclear: unclear", "nothing-failed: "]);
    assert!(github.take_requests().is_empty());
}

#[test]
fn local_runs_are_evidence_too_but_a_fixed_bug_is_not_a_flake() {
    let (_github, project) = checkout();
    let report =
        |inside: &str| format!(r#"<testsuite><testcase classname="Cart" name="pay">{inside}</testcase></testsuite>"#);
    project
        .write("red.xml", report(r#"<failure message="timeout"/>"#))
        .write("green.xml", report(""))
        .write("again.xml", report(" "));
    project.sh("flakehost ingest red.xml --commit aaaaaaa; flakehost ingest green.xml --commit bbbbbbb");
    assert_eq!(why(&project, &["--log", "red.xml"]), "investigate: looks-real");
    project.sh("flakehost ingest again.xml --commit aaaaaaa");
    assert_eq!(why(&project, &["--log", "red.xml"]), "rerun: probably-flaky");
}
