//! Input past each stated limit is refused, and endless output is survived, in a capped address space.
#![cfg(target_os = "linux")]

use std::io::Write;

use serde_json::json;

use crate::support::{Done, Project};

/// Runs a script in less memory than its input has. Each thread would otherwise reserve 64 MiB of its own.
fn capped(project: &Project, script: &str) -> Done {
    project.sh(&format!("export MALLOC_ARENA_MAX=1 RAYON_NUM_THREADS=2; ulimit -v 450000; {script}"))
}

#[test]
fn a_file_past_the_size_limit() {
    let refused = capped(&Project::new(), "truncate -s 2G huge.log; flakehost parse huge.log");
    refused.expect(2).says("huge.log").says("limit of 1024 MiB");
}

#[test]
fn an_archive_that_expands_past_the_limit() {
    let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    member.write_all(&[b'a'; 1 << 20]).unwrap();
    let project = Project::new();
    project.write("bomb.gz", member.finish().unwrap().repeat(600));
    capped(&project, "flakehost parse bomb.gz").expect(2).says("bomb.gz").says("limit of 512 MiB");
}

#[test]
fn xml_past_the_depth_limit_is_never_a_pass() {
    let project = Project::new();
    project.write("deep.xml", format!("<testsuite><testcase name='a'/>{}", "<testsuite>".repeat(500_000)));
    let report = capped(&project, "flakehost analyze deep.xml --json").says("limit of 256 elements").json();
    assert_eq!((&report["summary"]["green_runs"], &report["summary"]["crashed_runs"]), (&0.into(), &1.into()));
}

#[test]
fn a_long_message_is_cut() {
    let project = Project::new();
    let failure = format!("<failure message='{}'/>", "word ".repeat(1 << 20));
    project.write("long.xml", format!("<testsuite><testcase name='a'>{failure}</testcase></testsuite>"));
    let parsed = capped(&project, "flakehost parse long.xml --json").json();
    assert!((4000..=4096).contains(&parsed["tests"][0]["message"].as_str().unwrap().len()));
}

#[test]
fn a_test_that_prints_a_gigabyte_on_one_line_is_still_read() {
    let suite =
        "echo 'TAP version 13'; head -c 1G /dev/zero | tr '\\0' x; printf '\\nnot ok 1 - loud\\n1..1\\n'; exit 1";
    let project = Project::new();
    project.write("suite", suite);
    assert_eq!(capped(&project, "flakehost run -n 1 --json -- sh suite").expect(1).verdicts(), ["loud broken"]);
}

/// Either shape would need several times the cap if its cost grew with the square of the runs.
#[test]
fn ids_and_labels_that_change_in_each_run_take_little_memory() {
    let runs = 12_000;
    let lines = |number: usize| {
        let ids =
            Vec::from_iter((0..20).map(|id| format!("{:x}", (number * 20 + id).wrapping_mul(0x9e37_79b9) as u32)));
        let flake = json!({"id": ids[0], "harness": "tap", "attempts": [{"outcome": "failed"}, {"outcome": "passed"}]});
        let roster = json!({"v": 1, "roster": {"id": format!("r{number}"), "add": {"tap": ids}}});
        let run = json!({
            "id": format!("{number}"), "commit": "c", "labels": {"build": format!("{number}")},
            "roster": format!("r{number}"), "results": [flake],
        });
        format!("{roster}\n{}\n", json!({"v": 1, "run": run}))
    };
    let project = Project::new();
    project.write("long.jsonl", (0..runs).map(lines).collect::<String>());
    let script = "flakehost ledger merge long.jsonl && flakehost gate -- 'echo 1..1; echo ok 1 - a'";
    capped(&project, script).expect(0).says("12000 runs");
}

#[test]
fn a_test_lists_each_environment_in_which_it_failed_and_only_the_latest_others() {
    let run = |number: usize| {
        let failure = json!({"id": "pay", "harness": "tap", "attempts": [{"outcome": "failed"}]});
        let results = Vec::from_iter((number < 2).then_some(failure));
        let labels = json!({"build": format!("{number:03}")});
        let run =
            json!({"id": format!("{number}"), "seq": number, "labels": labels, "roster": "r", "results": results});
        format!("{}\n", json!({"v": 1, "run": run}))
    };
    let project = Project::new();
    let roster = json!({"v": 1, "roster": {"id": "r", "add": {"tap": ["pay"]}}});
    project.write(".flake/runs.jsonl", format!("{roster}\n{}", (0..300).map(run).collect::<String>()));
    let report = project.flakehost(&["analyze", "--json"]).json();
    let listed = report["tests"][0]["environments"].as_array().unwrap();
    assert_eq!((listed.len(), &report["tests"][0]["runs"]), (2 + 100, &300.into()));
    assert!(listed[1].to_string().contains("001") && listed[2].to_string().contains("200"), "{listed:?}");
}

#[test]
fn results_past_the_limit_are_a_crash() {
    let script = "flakehost run -n 1 --json -- \"yes 'ok 1 - a' | head -n 1000001; echo 1..1000001\"";
    let done = Project::new().sh(script).expect(1).says("limit of 1000000 test results");
    assert_eq!(done.json()["summary"]["crashed_runs"], 1);
}
