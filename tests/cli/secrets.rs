//! No secret and no workflow command gets out, whichever text brings it in.

#![cfg(unix)]

use serde_json::json;

use crate::support::Project;

const PASSWORD: &str = "Sw0rdf1shPw";

/// A stand-in for Bats with two tests, whose names differ only in a password. The first fails on its first try.
const BATS: &str = r#"#!/bin/sh
filter=.; [ "$1" = --filter ] && filter=$2
echo "$filter" >> "$STATE/filters"
n=0; code=0
for name in "opens pg://app:Sw0rdf1shPw@db" "opens pg://app:Sw0rdf1shPw2@db"; do
  echo "$name" | grep -Eq "$filter" || continue
  n=$((n + 1))
  if [ -e "$STATE/failed" ]; then echo "ok $n $name"
  else touch "$STATE/failed"; code=1; echo "not ok $n $name"; echo '# refused'; fi
done
echo "1..$n"; exit $code
"#;

fn project() -> Project {
    let project = Project::new();
    project.write("bats", BATS).sh("chmod +x bats").expect(0);
    project.commit();
    project
}

#[track_caller]
fn assert_no_file_holds(project: &Project, secret: &str) {
    let found = project.sh(&format!("grep -rl --exclude=bats --exclude-dir=.git {secret} ."));
    assert_eq!(found.stdout, "");
}

#[test]
fn a_masked_test_is_retried_by_its_real_name_and_stored_without_it() {
    let project = project();
    let script = format!(
        "export GITHUB_STEP_SUMMARY=summary.md GITHUB_ACTIONS=true
        flakehost gate --json --write junit=gate.xml --write md=gate.md --label db=pg://a:{PASSWORD}@h \
            -- ./bats --password {PASSWORD} > gate.json 2> \"$STATE/stderr\" || exit
        grep -v '^ok \\|^not ok ' \"$STATE/stderr\" > stderr.txt
        for form in text md json html; do flakehost analyze --format $form > report.$form; done
        flakehost export --out csv && flakehost export --out jsonl --format jsonl"
    );
    project.sh(&script).expect(0);
    assert_no_file_holds(&project, PASSWORD);
    project.sh(&format!(r#"grep -F '{PASSWORD}@db' "$STATE/filters""#)).expect(0);
    let report = project.flakehost(&["analyze", "--json"]).expect(3).json();
    assert_eq!(json!([report["summary"]["tests"], report["summary"]["flaky"]]), json!([2, 1]));
    assert!(report["tests"][0]["id"].as_str().unwrap().starts_with("opens pg://app:[redacted-"));
}

#[test]
fn a_ledger_and_a_quarantine_that_hold_the_real_id_still_match() {
    let (project, id) = (project(), format!("opens pg://app:{PASSWORD}@db"));
    let result = json!({"id": id, "harness": "tap", "attempts": [{"outcome": "failed", "message": "refused"}]});
    let lines = [
        json!({"v": 1, "roster": {"id": "r", "add": {"tap": [id]}}}),
        json!({"v": 1, "run": {"id": "old", "roster": "r", "results": [result]}}),
    ];
    project.write(".flake/runs.jsonl", lines.map(|line| format!("{line}\n")).concat());
    project.write(".flake.toml", format!("[[quarantine]]\ntest = \"{id}\"\nreason = \"slow\"\n"));
    project.sh("flakehost run -n 1 -- ./bats").expect(1);
    let done = project.flakehost(&["analyze", "--json", "--test", &id]);
    let (summary, test) = (&done.json()["summary"], &done.json()["tests"][0]);
    assert_eq!(json!([summary["tests"], test["failures"], test["quarantine"]["reason"]]), json!([2, 2, "slow"]));
    assert!(!done.stdout.contains(PASSWORD));
}

#[test]
fn errors_file_names_and_cut_messages_hold_no_secret() {
    let (project, token) = (Project::new(), format!("ghp_{}", "Zq7X".repeat(9)));
    let message = format!("{} {token}", "x".repeat(4080));
    let report = format!("<testsuite><testcase name='t'><failure>{message}</failure></testcase></testsuite>");
    project.write(&format!("{token}.xml"), report);
    let script = format!(
        "flakehost parse --json {token}.xml; flakehost ingest {token}.xml; flakehost analyze; flakehost parse {token}.log
        flakehost run --runs {token}; flakehost run -v -n 1 -- nothing-{token}"
    );
    let done = project.sh(&script).says("[redacted");
    assert!(!(done.stdout + &done.stderr).contains("Zq7X"));
    project.sh("grep -r Zq7X .flake").expect(1);
}

#[test]
fn no_form_lets_a_test_give_github_actions_a_command() {
    let project = Project::new();
    let case =
        |inside: &str| format!("<testsuite><testcase name='::error::a ##[error]b'>{inside}</testcase></testsuite>");
    let failure = "<failure>no\n::error::c\n  ::stop-commands::d&#13;::warning::e ##[group]f</failure>";
    project.write("1.xml", case("")).write("2.xml", case(failure));
    let script = r#"flakehost ingest 1.xml 2.xml
        for form in text md json html; do flakehost analyze --format $form; flakehost parse 2.xml --format $form; done
        flakehost gate --retries 0 --format junit -- 'cp 2.xml {out}; exit 1'
        flakehost export failures; flakehost export failures --format jsonl
        flakehost parse "$(printf 'a\n::error::g ##[error]h')"; flakehost run -n "$(printf 'a\n::error::i')""#;
    let done = project.sh(script).says("stop-commands");
    for line in (done.stdout + &done.stderr).split(['\r', '\n']) {
        assert!(!line.trim_start().starts_with("::") && !line.contains("##["), "{line}");
    }
}
