//! The gate's account: on a terminal, as JUnit, and inside GitHub Actions.

use super::{gate, planned, quarantined, replan};
use crate::support::Project;

fn mixed() -> Project {
    let config = quarantined("ships") + "owner = \"@acme/post\"\nexpires = 2999-01-01\n";
    planned(&["P adds", "TP pay <a & \"b\">", "N sums", "T ships", "S later"], &config)
}

/// The runner's timeouts hold its process id.
fn steady(text: &str) -> String {
    regex::Regex::new(r"in\s+\d+\s+ms").unwrap().replace_all(text, "in 5 ms").into()
}

#[test]
fn the_account_says_what_was_excused_and_why() {
    let project = mixed();
    gate(&project, &["--write", "md=red.md"]).expect(1).says("Gate failed: 2 failed, 1 excused, 1 passed");
    replan(&project, &["P adds", "TTP pay", "T ships"]);
    gate(&project, &["--write", "md=green.md"]).expect(0);
    insta::assert_snapshot!(steady(&format!("{}\n{}", project.read("red.md"), project.read("green.md"))));
}

#[test]
fn one_junit_file_holds_every_attempt_and_reads_back() {
    let project = mixed();
    gate(&project, &["--retry", "alone", "--write", "junit=reports/all.xml"]).expect(1);
    insta::assert_snapshot!(steady(&project.read("reports/all.xml")));
    let read = project.flakehost(&["parse", "reports/all.xml", "--json"]).json();
    let flaky = read["tests"].as_array().unwrap().iter().find(|test| test["name"] == "pay <a & \"b\">");
    assert_eq!(flaky.unwrap()["attempts"], serde_json::json!(["failed", "passed"]));
}

#[test]
fn junit_is_red_whenever_the_gate_is() {
    for (plan, args) in [("X adds", "--retries=2"), ("TP pay", "--fail-on-new-flakes")] {
        let project = planned(&[plan], "");
        assert_ne!(gate(&project, &[args, "--write", "junit=all.xml"]).code, Some(0));
        assert!(project.read("all.xml").contains("<error message="), "{plan}");
    }
}

#[test]
fn names_stay_text_in_the_summary_and_the_annotations() {
    let plan = ["TP ::error::x,y %0A <img src=x> [a](b) `c` @team", "N a ::stop-commands::z | b"];
    let project = planned(&plan, "").env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", "../summary");
    project.write("../summary", "An earlier step.\n");
    let printed = gate(&project, &["--retry", "alone"]).expect(1).stdout;
    let commands: Vec<&str> = printed.lines().filter(|line| line.trim_start().starts_with("::")).collect();
    insta::assert_snapshot!(steady(&format!("{}\n\n{}", commands.join("\n"), project.read("../summary"))));
    assert!(gate(&project, &["--json"]).says("::error title=Test failed::").json()["tests"].is_array());
    assert!(!gate(&planned(&plan, ""), &[]).stdout.contains("title="));
}

#[test]
fn an_annotation_names_its_file_from_the_repository_s_root() {
    let project = Project::new().env("GITHUB_ACTIONS", "true");
    let report = "<testsuite><testcase name='t' file='src/t.js'><failure message='no'/></testcase></testsuite>";
    for folder in ["api", "web/cart"] {
        project.write(&format!("{folder}/src/t.js"), "");
    }
    project.write("report", report).write("ci", "#!/bin/sh\ncp \"${0%/*}/report\" \"$1\"; exit 1").commit();
    let gate = |dir: &str| {
        let script = format!("chmod +x ci; top=$PWD; cd {dir} && flakehost gate --retries 0 -- \"$top/ci\" {{out}}");
        project.sh(&script).expect(1)
    };
    gate("api").says("::error file=api/src/t.js,title=Test failed::");
    gate("api/src").says("::error file=api/src/t.js,");
    gate("web").says("::error file=web/cart/src/t.js,");
    gate(".").says("::error title=Test failed::");
}

#[test]
fn a_printed_command_is_spelled_for_the_reader_s_shell() {
    for (shell, spelled) in [("sh", r"'it'\''s slow'"), ("cmd", r#""it's slow""#), ("pwsh", "'it''s slow'")] {
        let project = planned(&["TP it's slow"], "").env("FLAKEHOST_SHELL", shell);
        project.flakehost(&["gate"]).expect(0).says(&format!("flakehost diagnose {spelled}"));
    }
}
