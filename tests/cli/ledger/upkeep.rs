//! What `merge`, `prune` and `check` do.

use serde_json::json;

use super::{append, report, store};
use crate::support::Project;

/// Three ledgers with different lists of tests. Only together do they show that `pay` is flaky.
fn three_jobs() -> Project {
    let project = Project::new();
    store(&project, "a.jsonl", 3, &[("cart", ""), ("tax", ""), ("pay", "timed out")]);
    store(&project, "b.jsonl", 2, &[("pay", ""), ("tax", ""), ("cart", ""), ("new", "")]);
    store(&project, "b.jsonl", 4, &[("tax", ""), ("cart", ""), ("new", "")]);
    store(&project, "c.jsonl", 1, &[("cart", ""), ("pay", ""), ("tax", "")]);
    project
}

#[test]
fn merge_gives_the_same_bytes_in_any_order_and_grouping_and_twice() {
    let project = three_jobs();
    let script = "merge() { to=$1; shift; flakehost ledger merge --ledger \"out/$to\" \"$@\" || exit; }
        merge 1 a.jsonl b.jsonl c.jsonl
        merge 2 c.jsonl; merge 2 b.jsonl; merge 2 a.jsonl
        merge bc b.jsonl c.jsonl; cp a.jsonl out/3; merge 3 out/bc
        merge 4 out/2 out/1 b.jsonl; merge 4 out/4
        sort -r a.jsonl b.jsonl c.jsonl | sed 's/$/\\r/' >shuffled; merge 5 shuffled";
    project.sh(script).expect(0).says("Added 4 runs from 3 ledgers").says("it had 4 already");
    for other in 2..=5 {
        assert_eq!(project.read(&format!("out/{other}")), project.read("out/1"), "out/{other}");
    }
    let scored = project.flakehost(&["analyze", "--json", "--ledger", "out/1"]).expect(3);
    assert_eq!((scored.verdicts(), &scored.json()["tests"][0]["runs"]), (vec!["pay flaky".into()], &json!(3)));
    assert_eq!(project.read("out/1").matches("\"cart\"").count(), 1, "each list is a change to another");
    project.flakehost(&["ledger", "check", "--ledger", "out/1"]).expect(0).says("is sound: 4 runs of 4 tests");
}

#[test]
fn two_accounts_of_one_run_are_both_kept_and_count_once() {
    let project = Project::new();
    project.write("undated.xml", "<testsuite><testcase name='pay'><failure/></testcase></testsuite>");
    let script = "for job in a b; do flakehost ingest undated.xml --ledger $job; done
        flakehost ledger merge a --ledger ab && flakehost ledger merge b --ledger ab && flakehost ledger merge a --ledger b";
    project.sh(script).expect(0);
    assert_eq!(project.read("ab"), project.read("b"));
    let checked = project.flakehost(&["ledger", "check", "--json", "--ledger", "ab"]).expect(0).json();
    assert_eq!([&checked["runs"], &checked["retold_runs"]], [1, 1]);
}

#[test]
fn jobs_with_a_ledger_each_share_a_revision_and_are_found_in_folders() {
    let project = Project::new();
    project.write("suite", "printf 'TAP version 13\\n1..1\\n%s 1 - pay\\n' \"$RESULT\"; [ \"$RESULT\" = ok ]").commit();
    let script = "git clone -q . ../jobs/1 && git clone -q . ../jobs/2
        RESULT=ok flakehost -C ../jobs/1 run -n 1 --ledger job-1.jsonl -- sh suite
        RESULT='not ok' flakehost -C ../jobs/2 run -n 1 -- sh suite
        flakehost ledger merge ../jobs";
    project.sh(script).expect(0).says("Added 2 runs from 2 ledgers");
    assert_eq!(project.flakehost(&["analyze", "--json"]).verdicts(), ["pay flaky"]);
}

#[test]
fn merge_adds_nothing_unless_every_source_can_be_read() {
    let project = three_jobs();
    let before = project.read("a.jsonl");
    project.write("newer.jsonl", "{\"v\":2,\"run\":[]}\n");
    for (source, words) in [
        ("absent.jsonl", "no ledger matches `absent.jsonl`"),
        ("report.xml", "report.xml is not a ledger"),
        ("newer.jsonl", "newer.jsonl is in ledger format 2"),
    ] {
        project.flakehost(&["ledger", "merge", "b.jsonl", source, "--ledger", "a.jsonl"]).expect(2).says(words);
        assert_eq!(project.read("a.jsonl"), before);
    }
    for target in ["report.xml", "newer.jsonl"] {
        let before = project.read(target);
        project.flakehost(&["ledger", "merge", "b.jsonl", "--ledger", target]).expect(2);
        project.flakehost(&["ledger", "check", "--repair", "--ledger", target]).expect(2);
        assert_eq!(project.read(target), before);
    }
}

#[test]
fn prune_drops_old_runs_and_the_tests_that_only_they_had() {
    let project = Project::new();
    let ledger = ".flake/runs.jsonl";
    project.flakehost(&["ledger", "prune", "--keep-days", "30"]).expect(2).says("there is no ledger");
    store(&project, ledger, 40, &[("cart", ""), ("tax", ""), ("pay", ""), ("gone", "old failure")]);
    store(&project, ledger, 20, &[("cart", ""), ("tax", ""), ("pay", "timed out")]);
    store(&project, ledger, 1, &[("cart", ""), ("tax", ""), ("pay", "")]);
    let note = r#"{"v":1,"verification":{"test":"x","at":"2020-01-01T00:00:00Z","clean_runs":9,"confidence":0.9}}"#;
    append(&project, ledger, &format!("{note}\n{}\n", r#"{"v":1,"run":{"id":"undated"}}"#));

    let before = project.read(ledger);
    project.flakehost(&["ledger", "prune", "--keep-days", "30", "--dry-run"]).expect(0).says("Would drop 1 run");
    project.flakehost(&["ledger", "prune", "--keep-days", "4294967295"]).expect(0).says("Dropped 0 runs");
    project.flakehost(&["ledger", "prune", "--keep-days", "0"]).expect(2);
    assert_eq!(project.read(ledger), before);

    let pruned = project.flakehost(&["ledger", "prune", "--keep-days", "30", "--json"]).expect(0).json();
    assert_eq!([&pruned["removed"], &pruned["kept"]], [1, 3]);
    assert!(project.read(ledger).contains(note) && !project.read(ledger).contains("gone"));
    assert_eq!(project.flakehost(&["analyze", "--json"]).verdicts(), ["pay flaky"]);
    project.flakehost(&["ledger", "check"]).expect(0);
}

#[test]
fn prune_does_not_cut_a_regression_down_to_a_flake() {
    let project = Project::new();
    for day in 1..=12 {
        project.write(&format!("runs/{day}.xml"), report(day * 2, &[("tax", if day > 6 { "19 != 20" } else { "" })]));
    }
    project.flakehost(&["ingest", "runs"]).expect(0);
    project.flakehost(&["ledger", "prune", "--keep-days", "15"]).expect(0).says("Dropped 0").says("look like a flake");
    assert_eq!(project.flakehost(&["analyze", "--json"]).verdicts(), ["tax fixed"]);
    project.flakehost(&["ledger", "prune", "--keep-days", "13"]).expect(0).says("Dropped 6 runs");
}

#[test]
fn check_names_each_kind_of_damage_and_its_cure() {
    let project = Project::new();
    let ledger = ".flake/runs.jsonl";
    project.flakehost(&["ledger", "check"]).expect(2).says("there is no ledger");
    store(&project, ledger, 1, &[("cart", ""), ("pay", "timed out")]);
    let sound = project.read(ledger);
    let check = |args: &[&str]| project.flakehost(&[&["ledger", "check"], args].concat());

    project.write(ledger, format!("\u{feff}{}\r\n", sound.replace('\n', "\r\n")));
    check(&[]).expect(0).says("is sound: 1 run of 2 tests");

    project.write(ledger, format!("<<<<<<< HEAD\n{sound}{{\"v\":1,\"ru"));
    check(&[]).expect(1).says("Lines 1, 4: not a record").says("flakehost ledger check --repair");
    check(&["--repair"]).expect(0).says("Moved 2 damaged lines to .flake/runs.jsonl.damaged");
    assert_eq!(project.read(ledger), sound);
    assert_eq!(project.read(".flake/runs.jsonl.damaged").trim(), "<<<<<<< HEAD\n{\"v\":1,\"ru");

    project.write(ledger, sound.replacen("cart", "card", 1));
    assert_eq!(check(&["--json"]).expect(1).json()["altered_lines"], json!([1]));

    project.write(ledger, sound.lines().nth(1).unwrap()).write("copy.jsonl", &sound);
    check(&["--repair"]).expect(1).says("Line 1: the run's list of tests is missing").says("ledger merge");
    project.flakehost(&["ledger", "merge", "copy.jsonl"]).expect(0);
    check(&[]).expect(0);
}
