//! What is in tests/frozen-v1 and tests/frozen-shared-v1, which every later version must open whole.

use flakehost_core::{Kind, Note};
use flakehost_host::ledger::Ledger;
use serde_json::json;

use crate::support::Project;

#[test]
fn the_ledger_opens_with_every_field() {
    let project = Project::copy_of("tests/frozen-v1");
    project.flakehost(&["ledger", "check", "--ledger", "runs.jsonl"]).expect(0).says("7 runs of 7 tests");
    let scored = project.flakehost(&["analyze", "--json", "--ledger", "runs.jsonl"]).expect(1);
    let verdicts =
        ["cart.test.js > adds fixed", "t.py::test_old broken", "t.py::test_pay flaky", "t.py::test_tax broken"];
    assert_eq!((scored.verdicts(), &*scored.stderr), (verdicts.map(Into::into).into(), ""));

    let history = Ledger::at(project.path("runs.jsonl")).load().unwrap().history;
    let entries = history.ordered();
    let [first, second, retry, experiment, failed, recovered, lost] = entries[..] else { panic!("{entries:?}") };
    let kinds = [first, retry, experiment, failed].map(|entry| entry.run.kind);
    assert_eq!(kinds, [Kind::Plain, Kind::Retry, Kind::Experiment, Kind::Ci]);
    assert_eq!(first.run.started.unwrap().to_string(), "2026-01-05T10:00:00.123456789Z");
    assert_eq!(first.run.environment.to_string(), "linux x86_64 suite=api dir=api py=3.12");
    assert_eq!((first.run.duration_ms, first.run.command.as_deref()), (Some(1500), Some("pytest -q")));
    assert_eq!(first.run.output.as_deref(), Some(".flake/logs/r1.log"));
    assert_eq!(second.run.revision.as_ref().unwrap().to_string(), "b2b2b2b2 with edits");
    assert!(second.run.overlapped && retry.run.subset && retry.run.sequence == 2);
    assert!(second.roster.contains(history.key("t.py::test_name[é \"q\"]").unwrap()) && second.roster.len() == 4);
    assert!(second.skipped.contains(history.key("t.py::test_later").unwrap()));
    assert_eq!(history.test(second.results[0].test).1.file.as_deref(), Some("t.py"));
    assert_eq!(experiment.run.condition.as_deref(), Some("under CPU load"));
    assert_eq!(experiment.run.crash.as_deref(), Some("killed by signal 9"));
    let counts = &failed.run.counts[0];
    assert_eq!((counts.finished, counts.totals.unwrap().passed, counts.named_failures), (true, 7, 1));

    let [failed, recovered, lost] = [failed, recovered, lost].map(|entry| entry.run.ci.as_ref().unwrap());
    assert_eq!([&failed.repository, &failed.workflow, &failed.job], ["acme/shop", "CI", "web"]);
    assert_eq!(
        (failed.run_id, failed.branch.as_deref(), failed.red_seconds),
        (9_000_000_001, Some("main"), Some(1800))
    );
    assert_eq!((recovered.attempt, recovered.recovers.as_deref()), (2, Some("r5")));
    assert_eq!(lost.cause.as_deref(), Some("runner-lost"));

    let found = history.diagnosis("t.py::test_pay").unwrap();
    assert_eq!([&found.factor, &found.category, &found.trigger["factor"]], ["order", "order-dependency", "order"]);
    assert_eq!((found.culprits[0].as_str(), found.failures, found.runs), ("t.py::test_cart", 9, 10));
    assert_eq!(found.repro, "pytest t.py::test_cart t.py::test_pay");
    assert!(history.notes().iter().any(|note| matches!(note, Note::Verification(fix) if fix.clean_runs == 59)));
}

#[test]
fn the_quarantine_opens_and_excuses_what_it_did() {
    let project = Project::copy_of("tests/frozen-v1");
    project.write("suite", "cp report.xml \"$1\"; exit 1").sh("mv quarantine.toml .flake.toml").expect(0);
    let entries = project.flakehost(&["quarantine", "list", "--json"]).expect(0).json()["entries"].clone();
    let fields = |at: usize| json!(["test", "reason", "owner", "expires", "expired"].map(|field| &entries[at][field]));
    assert_eq!(fields(0), json!(["test_pay", "the sandbox times out", "@acme/payments", "2999-02-01", false]));
    assert_eq!(fields(1), json!(["test_old*", "any failure, until it expired", null, "2026-01-31", true]));

    // A stored signature must go on matching the failure that it was made from.
    let timeout = "TimeoutError: no reply after 5.2s from /tmp/x1/socket for [3, 1]";
    for (test, message, code) in
        [("test_pay", timeout, 0), ("test_pay", "KeyError: 'sum'", 1), ("test_old", timeout, 1)]
    {
        project.sh("rm -rf .flake").expect(0);
        project.write("report.xml", super::report(0, &[("test_cart", ""), (test, message)]));
        project.flakehost(&["gate", "--retries", "0", "--", "sh", "suite", "{out}"]).expect(code);
    }
}

#[test]
fn the_shared_ledger_opens_from_a_folder_and_from_git() {
    let project = Project::copy_of("tests/frozen-shared-v1");
    project.sh("git init -q && git init -q --bare ../origin.git && git -C ../origin.git fetch -q \"$PWD/ledger.bundle\" 'refs/*:refs/*'").expect(0);
    for remote in ["./folder", "../origin.git"] {
        project.sh(&format!("rm -rf .flake; flakehost ledger pull {remote}")).expect(0).says("4 new runs and 3 notes");
        let scored = project.flakehost(&["analyze", "--json"]).expect(3);
        assert_eq!((scored.verdicts(), &*scored.stderr), (vec!["t::test_refund flaky".into()], ""));
        let row = project.flakehost(&["export", "failures", "--format", "jsonl"]).json();
        let output = scored.json()["tests"][0]["signatures"][0]["output"].clone();
        assert_eq!(json!([row["duration_ms"], output]), json!([1500, "https://ci.example/9"]));
    }
}
