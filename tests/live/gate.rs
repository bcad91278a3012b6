//! `gate` with real runners. Each suite has the tests `pay`, `more` (whose name starts with `pay`'s), `ship` and `last`.

mod every_runner;
mod false_greens;
mod false_reds;
mod same_order;
mod units;

use std::fs;

use crate::support::{Done, Project};

struct Shop(Project);

impl Shop {
    fn new(language: &str) -> Self {
        let project = Project::copy_of(&format!("tests/live/gate/suites/{language}"));
        if language == "javascript" {
            project.link_node_modules();
        }
        Self(project.env("PYTHONDONTWRITEBYTECODE", "1"))
    }

    /// Runs `flakehost gate --json ARGUMENTS` with new counters. A plan such as `pay=TP ship=N` has a letter for each
    /// attempt, the last of which repeats: `P` passes, `T` times out, `N` has another error, `S` skips and `K` crashes.
    fn gate(&self, plan: &str, arguments: &str) -> Done {
        let plan: String = plan.split_whitespace().map(|test| format!("PLAN_{test} ")).collect();
        self.0.sh(&format!("rm -rf \"$STATE\"/*; {plan}flakehost gate --json {arguments}"))
    }

    /// How often a test ran in the last gate.
    fn attempts(&self, key: &str) -> u64 {
        fs::metadata(self.0.outside(&format!("state/{key}"))).map_or(0, |meta| meta.len())
    }

    fn quarantine(&self, test: &str) {
        self.0.flakehost(&["quarantine", "add", test, "--reason", "slow sandbox"]).expect(0);
    }
}

/// The decision and reason for the one failed test whose id holds `word`, in any case.
#[track_caller]
fn ruling(done: &Done, word: &str) -> String {
    let account = done.json();
    let has_word = |test: &&serde_json::Value| test["id"].as_str().unwrap().to_lowercase().contains(word);
    let found: Vec<_> = account["tests"].as_array().unwrap().iter().filter(has_word).collect();
    assert_eq!(found.len(), 1, "{word} in {account:#}\n{}", done.stderr);
    format!("{}: {}", found[0]["decision"].as_str().unwrap(), found[0]["reason"].as_str().unwrap())
}
