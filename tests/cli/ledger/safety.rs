//! A rewrite loses nothing: not what it cannot read, not when it is killed, and not what others write meanwhile.

use std::collections::BTreeSet;

use flakehost_core::{Kind, Run, Section};
use flakehost_host::ledger::Ledger;
use flakehost_plugin::{Outcome, Parsed, Test};

use super::{append, store};
use crate::support::Project;

const REWRITES: [&str; 3] = ["merge other.jsonl", "prune --keep-days 30", "check --repair"];

#[test]
fn lines_and_fields_of_a_later_release_outlive_every_rewrite() {
    let project = Project::new();
    store(&project, "other.jsonl", 1, &[("pay", "")]);
    store(&project, "all.jsonl", 50, &[("only_in_the_old_run", "")]);
    let old_roster = project.read("all.jsonl").split('"').nth(7).unwrap().to_owned();
    let strange = [
        r#"{"v":1,"run":{"id":"later","kind":"soak","weather":"rain"},"signed":true}"#,
        r#"{ "v": 1, "owner": {"test": "pay"} }"#,
        r#"{"v":1,"roster":{"id":"r","add":{"junit":["a"]},"tags":["slow"]}}"#,
        r#"{"v":1,"roster":{"id":"waits","base":"elsewhere","add":{"junit":["b"]}}}"#,
        r#"{"v":1,"verification":{"test":"a","at":"2020-01-01T00:00:00Z","clean_runs":9,"confidence":0.9,"by":"x"}}"#,
        &format!(
            r#"{{"v":1,"run":{{"id":"u","roster":"{old_roster}","results":[{{"attempts":[{{"outcome":"odd"}}]}}]}}}}"#
        ),
        r#"{"v":1,"run":{"id":"torn"#,
    ];
    append(&project, "all.jsonl", &strange.join("\n"));
    let holds_all = || {
        let text = project.read("all.jsonl");
        strange.iter().for_each(|line| assert!(text.lines().any(|kept| kept == *line), "{line} is not in\n{text}"));
        assert!(text.contains("only_in_the_old_run"), "an unread run refers to its roster");
    };
    for rewrite in &REWRITES[..2] {
        project.sh(&format!("flakehost ledger {rewrite} --ledger all.jsonl")).expect(0);
        holds_all();
    }
    // As `scan` does when it reads a run anew.
    let revise = |run: &mut Run| {
        run.output = (run.kind == Kind::Plain).then(|| "revised".into());
        true
    };
    Ledger::at(project.path("all.jsonl")).rewrite(|history| history.retain(revise)).unwrap();
    holds_all();
    assert_eq!(project.read("all.jsonl").matches("revised").count(), 1);
}

#[test]
fn a_rewrite_that_is_killed_half_way_leaves_the_ledger_as_it_was() {
    let project = Project::new();
    let long = "x".repeat(1500);
    store(&project, "other.jsonl", 1, &[("pay", &long)]);
    for rewrite in REWRITES {
        store(&project, "all.jsonl", 50, &[("old", "")]);
        store(&project, "all.jsonl", 2, &[("a", &long), ("b", &long)]);
        append(&project, "all.jsonl", "torn\n");
        let (before, command) = (project.read("all.jsonl"), format!("flakehost ledger {rewrite} --ledger all.jsonl"));
        // The system ends a process whose file passes this size, which is in the middle of the write.
        let killed = project.sh(&format!("ulimit -c 0; ulimit -f 2; exec {command}"));
        assert!(killed.code.is_none() && !project.read("all.jsonl.new").is_empty(), "{killed:?}");
        assert_eq!(project.read("all.jsonl"), before);
        project.sh(&command).expect(0);
        assert!(project.read("all.jsonl") != before && !project.path("all.jsonl.new").exists());
    }
}

#[test]
fn a_linked_or_private_ledger_stays_so() {
    let project = Project::new();
    store(&project, "other.jsonl", 1, &[("pay", "")]);
    let script = "ln -s real link && flakehost ledger merge other.jsonl --ledger link && : >real && chmod 600 real &&
        flakehost ledger merge other.jsonl --ledger link &&
        test -L link && test -s real && ls -l real";
    project.sh(script).expect(0).says("-rw-------");
}

#[test]
fn runs_that_are_written_during_rewrites_all_stay() {
    let project = Project::new();
    store(&project, "other.jsonl", 50, &[("test-0", ""), ("test-1", "")]);
    // The rewrites go through a link, as when worktrees share one ledger.
    std::os::unix::fs::symlink("all.jsonl", project.path("link.jsonl")).unwrap();
    let [real, ledger, other] = ["all.jsonl", "link.jsonl", "other.jsonl"].map(|name| Ledger::at(project.path(name)));
    let (writers, runs) = (4, 40);
    let write = |writer: usize| {
        let mut open = real.writer().unwrap();
        for number in 0..runs {
            let mut parsed = Parsed::default();
            parsed.tests = (0..=number % 7).map(|test| Test::new(format!("test-{test}"), Outcome::Passed)).collect();
            let run = Run::new(format!("{writer}-{number}"), Kind::Plain);
            open.append(run, &[Section { harness: "junit".into(), parsed }]).unwrap();
        }
    };
    std::thread::scope(|scope| {
        let writers: Vec<_> = (0..writers).map(|writer| scope.spawn(move || write(writer))).collect();
        loop {
            ledger.merge(std::slice::from_ref(&other)).unwrap();
            assert_eq!(ledger.prune(jiff::Timestamp::now()).unwrap().removed, 1);
            let health = ledger.check().unwrap();
            assert!(health.damaged_lines.is_empty() && health.orphaned_lines.is_empty(), "{health:?}");
            if writers.iter().all(|writer| writer.is_finished()) {
                break;
            }
        }
    });
    let loaded = ledger.load().unwrap();
    let found: BTreeSet<_> = loaded.history.ordered().iter().map(|e| (e.run.id.clone(), e.roster.len())).collect();
    let written = (0..writers).flat_map(|writer| (0..runs).map(move |n| (format!("{writer}-{n}"), n % 7 + 1)));
    assert_eq!((found, loaded.warnings), (written.collect(), vec![]));
    assert!(ledger.path.is_symlink() && !project.path("link.jsonl.lock").exists());
}

#[test]
fn a_checkout_that_cannot_hold_state_works_with_another_ledger() {
    let project = Project::new();
    // Unlike a folder without write permission, a file in the state folder's place stops root too.
    project.write(".flake", "").write("t.sh", "echo 1..1; echo not ok 1 - pay; exit 1\n").commit();
    project.flakehost(&["run", "-n", "1", "--", "sh", "t.sh"]).expect(2).says("Name another with --ledger");
    for command in ["run -n 2", "gate"] {
        project.sh(&format!("flakehost {command} --ledger ../runs.jsonl -- sh t.sh")).expect(1);
    }
    project.sh("cat ../runs.jsonl.state/logs/*").expect(0).says("not ok 1 - pay");
    assert_eq!(project.sh("git status --porcelain --ignored").stdout, "");
}

#[test]
fn a_home_that_cannot_be_entered_stops_nothing() {
    let project = Project::new();
    project.write("a.tap", "1..1\nok 1 - pay\n");
    let script = "unset FLAKEHOST_PLUGIN_DIR FLAKEHOST_CACHE XDG_DATA_HOME; export HOME=/dev/null
        flakehost parse a.tap && flakehost gate -- cat a.tap && flakehost plugin list";
    project.sh(script).expect(0);
}
