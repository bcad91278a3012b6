//! Where a run came from, whose runs count, and how flakes age and compare with the period before.

use serde_json::{Value, json};

use crate::support::{Project, shop};

const FAILS: &str = "printf '1..1\\nnot ok 1 pay\\n'; exit 1";

fn each(tests: &Value, field: &str) -> Value {
    tests.as_array().unwrap().iter().map(|test| test[field].clone()).collect()
}

#[test]
fn a_run_knows_its_job_and_a_report_links_there_once_the_log_is_gone() {
    let github = "GITHUB_ACTIONS=true GITHUB_JOB=unit GITHUB_REF=refs/pull/7/merge GITHUB_HEAD_REF=main \
                  GITHUB_SERVER_URL=https://ci.example GITHUB_REPOSITORY=acme/shop GITHUB_RUN_ID=9 GITHUB_RUN_ATTEMPT=2";
    let buildkite = "BUILDKITE=true BUILDKITE_LABEL=unit BUILDKITE_BUILD_URL=https://ci.example/9 BUILDKITE_JOB_ID=j \
                     BUILDKITE_PULL_REQUEST=7 BUILDKITE_BRANCH=main";
    let gitlab =
        "GITLAB_CI=true CI_JOB_NAME=unit CI_JOB_URL=https://ci.example/9 CI_MERGE_REQUEST_IID=7 CI_COMMIT_REF_NAME=x";
    let circle = "CIRCLECI=true CIRCLE_JOB=unit CIRCLE_BUILD_URL=https://ci.example/9 \
                  CIRCLE_PULL_REQUEST=https://git.example/acme/shop/pull/7 CIRCLE_BRANCH=x";
    let jenkins =
        "JENKINS_URL=https://ci.example JOB_NAME=unit BUILD_URL=https://ci.example/9 CHANGE_ID=7 CHANGE_BRANCH=x";
    for (variables, branch, url) in [
        (github, "main (pull request)", "https://ci.example/acme/shop/actions/runs/9/attempts/2"),
        (buildkite, "main (pull request)", "https://ci.example/9#j"),
        (gitlab, "x", "https://ci.example/9"),
        (circle, "x", "https://ci.example/9"),
        (jenkins, "x", "https://ci.example/9"),
    ] {
        let project = Project::new();
        project.write("suite", FAILS).commit();
        project.sh(&format!("{variables} flakehost run -n 1 -- sh suite")).expect(1);
        let row = project.flakehost(&["export", "runs", "--format", "jsonl"]).json();
        let fields = ["in_ci", "job", "pull_request", "branch", "job_url"].map(|field| &row[field]);
        assert_eq!(json!(fields), json!([true, "unit", 7, branch, url]));
        let output = || {
            project.flakehost(&["analyze", "--json", "--branch", "*"]).json()["tests"][0]["signatures"][0]["output"]
                .clone()
        };
        assert!(output().as_str().unwrap().starts_with(".flake/logs/"));
        project.sh("rm -r .flake/logs").expect(0);
        assert_eq!(output(), url);
    }
}

#[test]
fn a_failure_on_another_branch_or_another_laptop_is_not_the_team_s() {
    let project = Project::new();
    project.write("suite", format!("if [ \"$DB\" ]; then printf '1..1\\nok 1 pay\\n'; exit; fi; {FAILS}")).commit();
    let script = "git checkout -qb abandoned; CI=true flakehost run -n 2 -- sh suite; git checkout -q main";
    project.sh(script).expect(0);
    project.flakehost(&["analyze"]).expect(2).says("all from other machines or branches, such as abandoned");
    let script =
        "CI=true DB=1 flakehost run -n 1 -- sh suite; flakehost run -n 3 -- sh suite; flakehost ledger push ../shared";
    project.sh(script).expect(0);
    project.flakehost(&["analyze"]).expect(1).says("0 flaky, 1 broken");
    project.sh("CI=true flakehost analyze").expect(0);

    project.sh("rm -r .flake; flakehost ledger pull ../shared").expect(0);
    project
        .flakehost(&["analyze"])
        .expect(0)
        .says("Left out: 2 runs on other branches")
        .says("3 runs that others made");
    for (options, runs) in [("--branch 'aband*'", 2), ("--branch main --branch abandoned", 3), ("--all-runs", 6)] {
        assert_eq!(project.sh(&format!("flakehost analyze --json {options}")).json()["summary"]["runs"], runs);
    }
    assert_eq!(project.sh("git checkout -q abandoned; flakehost analyze --json").json()["summary"]["runs"], 3);
}

#[test]
fn the_ranking_and_the_proposal_go_by_what_happens_now() {
    let project = shop::weeks();
    let tests = project.flakehost(&["analyze", "--json"]).expect(3).json()["tests"].clone();
    let names = ["worse", "steady", "new", "rare", "fixed", "healed", "deleted"].map(|name| format!("{name}.py::test"));
    assert_eq!(each(&tests, "id"), json!(names));
    assert_eq!(each(&tests, "activity"), json!(["active", "active", "active", "active", "quiet", "quiet", "gone"]));
    let proposed = project.flakehost(&["quarantine", "--min-score", "0.2", "--json"]).expect(0).json();
    assert_eq!(each(&proposed["entries"], "test"), json!(names[..2]));
    project.flakehost(&["analyze", "--test", "healed"]).expect(3).says("It is quiet");
}

#[test]
fn a_period_is_compared_with_the_one_before_by_owner() {
    let project = shop::weeks();
    let compared = project.flakehost(&["analyze", "--since", "7d", "--json"]).expect(3).json()["comparison"].clone();
    assert_eq!(
        json!(["new", "worse", "fixed"].map(|trend| &compared[trend])),
        json!([["new.py::test"], ["worse.py::test"], ["fixed.py::test"]])
    );
    // Of the week's 28 runs of 10 minutes, 21 were lost to nothing but flakes.
    assert_eq!(compared["now"]["minutes_lost"], 210.0);
    assert_eq!(each(&compared["owners"], "owner"), json!(["@shop/pay", null]));
    let text = project.flakehost(&["analyze", "--since", "7d"]).stdout;
    let text = &text[text.find("Compared").unwrap()..text.find("Flaky:").unwrap()];
    insta::assert_snapshot!(regex::Regex::new(r"\d{4}-\d\d-\d\d \d\d:\d\d").unwrap().replace(text, "TIME"));
}

#[test]
fn a_report_s_failed_attempts_are_timed() {
    let project = Project::new();
    let cases = "<testcase name='a' time='90'><failure>slow</failure></testcase>\
                 <testcase name='b' time='1'><flakyFailure time='30'>slow</flakyFailure></testcase>";
    project
        .write("1.xml", format!("<testsuite>{cases}</testsuite>"))
        .write("2.xml", "<testsuite><testcase name='a' time='5'/></testsuite>");
    project.flakehost(&["ingest", "1.xml", "2.xml", "--commit", "abc"]).expect(0);
    let compared = project.flakehost(&["analyze", "--since", "1d", "--json"]).json()["comparison"].clone();
    assert_eq!(
        (each(&compared["tests"], "minutes_lost"), &compared["now"]["untimed_flakes"]),
        (json!([1.5, 0.5]), &json!(0))
    );
}
