//! `bisect`, against a shell script that prints TAP and behaves as each commit's file `pay` says.

#![cfg(unix)]

mod repository;
mod worktree;

use serde_json::Value;

use crate::support::{Done, Project};

/// `pay` holds a word. `often` fails every third run of a commit, and `crash` and `absent` leave the test out.
const RUNNER: &str = r#"#!/bin/sh
echo "$PWD" >>"$STATE/runs"
[ -f "$STATE/hook" ] && . "$STATE/hook"
counter=$STATE/$(git rev-parse HEAD)
echo >>"$counter"
word=$(cat "${PAY:-pay}")
[ "$word" = often ] && [ $(($(wc -l <"$counter") % 3)) = 1 ] && word=fail
echo 'TAP version 13'
echo 'ok 1 ships'
case $word in
    fail) printf 'not ok 2 pays\n# TimeoutError: no reply from %s/till\n1..2\n' "$PWD" && exit 1 ;;
    other) printf 'not ok 2 pays\n# NameError: no such name\n1..2\n' && exit 1 ;;
    crash) echo 'syntax error' && exit 2 ;;
    absent) echo 1..1 ;;
    *) printf 'ok 2 pays\n1..2\n' ;;
esac
"#;

/// A project, and its commits from the oldest.
pub struct Story {
    pub project: Project,
    pub commits: Vec<String>,
}

impl Story {
    /// A commit for each word. A word may end in a count, as in `pass*8`.
    pub fn new(words: &str) -> Self {
        let project = Project::new();
        let temp = project.outside("tmp");
        std::fs::create_dir(&temp).unwrap();
        let project = project.env("TMPDIR", temp.display().to_string());
        project.write("t", RUNNER).write(".flake.toml", "[run]\ncommand = './t'\n").sh("chmod +x t").expect(0);
        Self { project, commits: Vec::new() }.then(words)
    }

    pub fn then(mut self, words: &str) -> Self {
        for word in words.split_whitespace() {
            let (word, times) = word.split_once('*').map_or((word, 1), |(word, times)| (word, times.parse().unwrap()));
            self.project.write("pay", word);
            self.commits.extend((0..times).map(|_| self.project.commit()));
        }
        self
    }

    /// Runs `flakehost bisect pays --json ARGUMENTS`.
    pub fn bisect(&self, arguments: &str) -> Done {
        self.project.sh(&format!("flakehost bisect pays --json {arguments}"))
    }

    /// The same, from the first commit.
    pub fn bisect_all(&self, arguments: &str) -> Done {
        self.bisect(&format!("--good {} {arguments}", self.commits[0]))
    }

    #[track_caller]
    pub fn assert_blames(&self, done: Done, at: usize) -> Value {
        let found = done.expect(0).json();
        assert_eq!(
            (&found["status"], &found["commit"]),
            (&"found".into(), &self.commits[at].as_str().into()),
            "{found:#}"
        );
        found
    }

    pub fn leftovers(&self) -> usize {
        std::fs::read_dir(self.project.outside("tmp")).unwrap().count()
    }
}

#[test]
fn it_finds_a_flake_and_analyze_then_names_the_commit() {
    let story = Story::new("pass*5 often*4");
    story.project.flakehost(&["run", "-n", "3"]).expect(3);
    let found = story.assert_blames(story.bisect_all(""), 5);
    assert_eq!(
        (&found["files"], &found["author"], &found["before"]["failures"]),
        (&["pay"].into(), &"tests".into(), &0.into())
    );
    assert!(found["probability"].as_f64().unwrap() >= 0.95 && found["candidates"][0]["commit"] == found["commit"]);
    assert_eq!(found["invocations"], story.project.read("../state/runs").lines().count() - 3);

    let stored = story.project.flakehost(&["analyze", "--json"]).json();
    assert_eq!((&stored["tests"][0]["bisection"]["commit"], &stored["summary"]["runs"]), (&found["commit"], &3.into()));
    story.project.flakehost(&["analyze"]).says(&format!("Brought by {:.8}", story.commits[5]));
}

#[test]
fn a_flake_that_was_always_there_blames_no_commit() {
    let story = Story::new("often*5");
    for done in [story.bisect_all(""), story.bisect("")] {
        let found = done.expect(0).json();
        assert_eq!((&found["status"], &found["commit"]), (&"unchanged".into(), &Value::Null));
    }
}

#[test]
fn with_no_good_commit_it_steps_back_until_the_flake_is_gone() {
    let story = Story::new("pass*3 fail*20");
    story.assert_blames(story.bisect("").says("Going back"), 3);
}

#[test]
fn the_ledger_gives_the_range() {
    let story = Story::new("pass*4");
    story.project.flakehost(&["run", "-n", "3"]).expect(0);
    let story = story.then("pass fail*2");
    story.project.flakehost(&["run", "-n", "1"]).expect(1);
    assert_eq!(story.assert_blames(story.bisect(""), 5)["good"], story.commits[3]);
}

#[test]
fn commits_that_crash_or_fail_in_another_way_are_skipped() {
    let story = Story::new("pass other*2 crash*2 pass fail crash fail");
    story.assert_blames(story.bisect_all(""), 6);

    let story = Story::new("pass*2 other crash fail*2");
    let unclear = story.bisect_all("").expect(3).says("NameError").json();
    let candidates = unclear["candidates"].as_array().unwrap();
    assert!(unclear["status"] == "inconclusive" && unclear["commit"].is_null());
    assert!(
        candidates[..3].iter().all(|it| story.commits[2..=4].iter().any(|commit| it["commit"] == *commit)),
        "{unclear:#}"
    );
}

#[test]
fn a_test_that_was_born_flaky_blames_the_commit_that_added_it() {
    let story = Story::new("absent*3 often*3");
    assert_eq!(story.assert_blames(story.bisect_all(""), 3)["added_the_test"], true);
}

#[test]
fn a_test_that_never_fails_is_inconclusive() {
    let story = Story::new("pass*3");
    story.bisect_all("").expect(3).says("passed all 150 runs");
}

#[test]
fn bad_input_gets_a_clear_error() {
    let story = Story::new("pass fail");
    story.bisect("--good nowhere").expect(2).says("--good `nowhere` names no commit");
    story.bisect("--bad=--all").expect(2).says("--bad `--all` names no commit");
    story.bisect("--good HEAD --bad HEAD~1").expect(2).says("is not older");
    story.bisect("--bad HEAD~1").expect(2).says("no earlier commit");
    story.project.flakehost(&["bisect", "payz"]).expect(2).says("has no test `payz`. Did you mean `pays`?");
    story
        .bisect("--setup 'echo no compiler; exit 1'")
        .expect(2)
        .says("the setup exited with code 1")
        .says("no compiler");
    assert_eq!(story.leftovers(), 0);
    story.project.sh("rm -rf .git; flakehost bisect pays").expect(2).says("in a repository");
}

#[test]
fn a_test_that_always_fails_may_lack_a_file() {
    let story = Story::new("other*3");
    story.bisect_all("").expect(0).says("It failed every run with `NameError");
    assert_eq!(story.project.read(".flake/runs.jsonl"), "");
}
