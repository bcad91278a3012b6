//! `export`.

use serde_json::Value;

use super::store;
use crate::support::{Project, repository};

fn rows(project: &Project, args: &[&str]) -> Vec<Value> {
    let done = project.flakehost(&[&["export", "--format", "jsonl"], args].concat()).expect(0);
    done.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_tables_of_the_frozen_ledger() {
    let project = Project::copy_of("tests/frozen-v1");
    project.sh("git init -q && git remote add origin git@example.com:acme/shop.git").expect(0);
    project.flakehost(&["export", "--ledger", "runs.jsonl", "--out", "out"]).expect(0).says("6 rows to out/runs.csv");
    let tables = ["runs", "failures", "daily"].map(|table| project.read(&format!("out/{table}.csv")));
    insta::with_settings!({ snapshot_path => repository().join("snapshots"), prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!("export-csv", tables.join("\n"));
    });

    let manual = std::fs::read_to_string(repository().join("docs/ledger.md")).unwrap();
    for column in tables.iter().flat_map(|table| table.lines().next().unwrap().split(',')) {
        assert!(manual.contains(&format!("`{column}`")), "docs/ledger.md lacks the column {column}");
    }
    assert_eq!(rows(&project, &["runs", "--ledger", "runs.jsonl", "--since", "2026-01-07"]).len(), 3);
}

#[test]
fn daily_counts_add_up_to_those_of_analyze_where_passes_are_inferred() {
    let project = Project::new();
    let start = "===== test session starts =====\ncollected 2 items\n\n";
    let summary = "===== short test summary info =====\nFAILED t.py::test_pay - boom\n";
    project.write("1.log", format!("{start}t.py .F [100%]\n\n{summary}===== 1 failed, 1 passed in 0.1s =====\n"));
    project.write("2.log", format!("{start}t.py .. [100%]\n\n===== 2 passed in 0.1s =====\n"));
    project.flakehost(&["ingest", "1.log", "2.log", "--commit", "abc"]).expect(0);
    let score = &project.flakehost(&["analyze", "--json"]).expect(3).json()["tests"][0];
    let daily = rows(&project, &["daily"]);
    assert_eq!([&daily[0]["runs"], &daily[0]["failures"], &score["runs"], &score["failures"]], [2, 1, 2, 1]);
    assert_eq!([&rows(&project, &["runs"])[1]["tests"]], [2]);
}

#[test]
fn text_is_inert_in_csv_and_exact_in_json_lines() {
    let project = Project::new();
    let message = "-2+3, \"quoted\"\n::error::x ##[error]y";
    let names = ["+1", "=SUM(A1:A9)", "@acme/cart > adds"];
    store(&project, ".flake/runs.jsonl", 1, &names.map(|name| (name, message)));
    let csv = project.flakehost(&["export", "failures", "--repository", "=1"]).expect(0).stdout;
    for cell in
        ["\n'=1,", ",'+1,", ",'=SUM(A1:A9),", ",'@acme/cart > adds,", ",\"'-2+3, \"\"quoted\"\"\n: :error::x ## [e"]
    {
        assert!(csv.contains(cell), "no {cell:?} in\n{csv}");
    }
    let exact = rows(&project, &["failures"]);
    assert_eq!(
        exact.iter().map(|row| [&row["test"], &row["message"]]).collect::<Vec<_>>(),
        names.map(|n| [n, message])
    );
    assert!(!project.flakehost(&["export", "failures", "--json"]).stdout.contains("##["));
}

#[test]
fn what_cannot_be_exported_is_refused() {
    let project = Project::new();
    project.flakehost(&["export", "runs"]).expect(2).says("there is no ledger");
    store(&project, ".flake/runs.jsonl", 1, &[("pay", "")]);
    let ledger = project.read(".flake/runs.jsonl");
    project.flakehost(&["export", "--out", ".flake", "--format", "jsonl"]).expect(2).says("is the ledger itself");
    assert_eq!(project.read(".flake/runs.jsonl"), ledger);
    project.flakehost(&["export", "runs", "--format", "html"]).expect(2).says("csv or jsonl");
    project.flakehost(&["run", "--format", "csv", "--", "touch ran"]).expect(2).says("only `flakehost export`");
    assert!(!project.path("ran").exists());
    assert_eq!(project.flakehost(&["export", "failures"]).expect(0).stdout.lines().count(), 1, "a header, and no rows");
}
