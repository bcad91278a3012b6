//! The queries of docs/ledger.md, in real DuckDB and ClickHouse, over the exports of three repositories.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::support::{Project, repository, tools};

/// Runs each block of SQL in turn, and prints the rows of each.
const DUCKDB: &str = r#"
import duckdb, json, sys
database = duckdb.connect(config={"autoinstall_known_extensions": False})
print(json.dumps([database.execute(block).fetchall() for block in json.load(open(sys.argv[1]))], default=str))
"#;

const CLICKHOUSE: &str = r#"
import json, sys
from chdb.session import Session
session = Session()
session.query("SET output_format_json_quote_64bit_integers = 0")
answers = [str(session.query(block, "JSONCompactEachRow")) for block in json.load(open(sys.argv[1]))]
print(json.dumps([[json.loads(row) for row in answer.splitlines()] for answer in answers]))
"#;

/// Stores four runs on one commit, in which each test has the message at that run's place, or passes.
fn history(project: &Project, name: &str, tests: &[(&str, [&str; 4])]) {
    for run in 0..4 {
        let case = |(test, messages): &(&str, [&str; 4])| match messages[run] {
            "" => format!("<testcase name='{test}'/>"),
            message => format!("<testcase name='{test}'><failure>{message}</failure></testcase>"),
        };
        let started = Timestamp::now() - SignedDuration::from_hours(24 * (9 - run as i64));
        let cases: String = tests.iter().map(case).collect();
        project.write(&format!("{name}/{run}.xml"), format!("<testsuite timestamp='{started}'>{cases}</testsuite>"));
    }
    project.flakehost(&["ingest", name, "--commit", "abc", "--ledger", &format!("{name}.jsonl")]).expect(0);
}

#[test]
fn the_documented_queries_answer_across_repositories_in_either_database_from_either_format() {
    let manual = std::fs::read_to_string(repository().join("docs/ledger.md")).unwrap();
    let blocks: Vec<&str> = manual.split("```sql\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();

    let project = Project::new().env("PYTHONPATH", tools().join("apart").display().to_string());
    let reset = |port: u32| format!("read ECONNRESET, \"db\" on port {port}\nsecond line");
    history(&project, "shop", &[("pay", [&reset(1), "", &reset(2), ""]), ("tax", ["19 != 20"; 4])]);
    history(&project, "api", &[("log in", ["", &reset(3), "", ""]), ("log out", [""; 4])]);
    history(&project, "calm", &[("adds", [""; 4])]);
    project.write("in_duckdb.py", DUCKDB).write("in_clickhouse.py", CLICKHOUSE);

    for (format, reader, rows) in [("jsonl", "read_json", "JSONEachRow"), ("csv", "read_csv", "CSVWithNames")] {
        for name in ["shop", "api", "calm"] {
            let options = format!("--ledger {name}.jsonl --repository {name} --format {format}");
            project.sh(&format!("flakehost export --out tables/{name} {options}")).expect(0);
        }
        let answers = json!([
            [],
            [["shop", "pay", 2, 4, 0.5], ["api", "log in", 1, 4, 0.25]],
            [["read ECONNRESET, \"db\" on port N | second line", 2, 3]],
            [["shop", 4, 4, 0], ["api", 4, 1, 1], ["calm", 4, 0, 0]],
        ]);
        // The first two blocks make the views, each for one database.
        for (database, views) in ["duckdb", "clickhouse"].into_iter().zip(&blocks) {
            let views = views
                .replace(".jsonl", &format!(".{format}"))
                .replace("read_json", reader)
                .replace("JSONEachRow", rows);
            project.write("queries.json", json!([&[&*views], &blocks[2..]].concat()).to_string());
            let answered = project.sh(&format!("python3 in_{database}.py queries.json")).expect(0).json();
            assert_eq!(answered, answers, "{format} in {database}");
        }
    }
}
