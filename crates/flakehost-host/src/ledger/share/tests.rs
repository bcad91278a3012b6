//! Sharing through a folder, with limits so low that merging and retention happen all the time.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use flakehost_core::{History, Kind as RunKind, Note, Run, Section, Verification};
use flakehost_plugin::{Ending, Outcome, Parsed, Test};
use jiff::Timestamp;

use super::folder::Folder;
use super::pack::{Header, Kind, Pack};
use super::upkeep::Limits;
use super::{Pushed, Store};
use crate::ledger::Ledger;

struct Team(tempfile::TempDir);

fn small(all_bytes: u64) -> Limits {
    Limits { parts: 4, pack_bytes: 4000, all_bytes, keep_since: None }
}

fn hour(number: usize) -> Timestamp {
    Timestamp::from_second(1_700_000_000 + 3600 * number as i64).unwrap()
}

/// Two shards take turns, and each gains a test and loses one now and then.
fn tests_of(number: usize) -> BTreeSet<String> {
    (number / 5..number / 5 + 12).map(|test| format!("shard{}::test_{test}", number % 2)).collect()
}

impl Team {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn pull(&self, ledger: &str, folder: &str) -> History {
        let ledger = Ledger::at(self.path(ledger));
        assert_eq!(ledger.pull_from(&mut Folder::at(self.path(folder))).unwrap().warnings, [""; 0]);
        let loaded = ledger.load().unwrap();
        assert_eq!(loaded.warnings, [""; 0]);
        loaded.history
    }

    fn push(&self, ledger: &str, folder: &str, limits: &Limits) -> Pushed {
        Ledger::at(self.path(ledger)).push_to(&mut Folder::at(self.path(folder)), limits).unwrap()
    }

    fn record(&self, ledger: &str, number: usize) {
        let mut run = Run::new(number.to_string(), RunKind::Plain);
        run.started = Some(hour(number));
        let tests = tests_of(number).into_iter().map(|id| Test::new(id, Outcome::Passed)).collect();
        let section = Section { harness: "tap".into(), parsed: Parsed::new(tests, Ending::Finished) };
        Ledger::at(self.path(ledger)).writer().unwrap().append(run, &[section]).unwrap();
    }

    /// A job on a new machine.
    fn build(&self, number: usize, folder: &str, limits: &Limits) {
        let ledger = format!("job{number}");
        self.pull(&ledger, folder);
        self.record(&ledger, number);
        assert_eq!(self.push(&ledger, folder, limits).runs, 1);
    }

    fn bytes_in(&self, folder: &str) -> u64 {
        Folder::at(self.path(folder)).list().unwrap().iter().map(|name| name.bytes).sum()
    }
}

/// The numbers of the runs, each of which must have just its own tests.
fn whole_runs(history: &History) -> Vec<usize> {
    let numbers = history.ordered().into_iter().map(|entry| {
        let number = entry.run.id.parse().unwrap();
        let tests: BTreeSet<String> = entry.roster.iter().map(|key| history.test(key).0.to_string()).collect();
        assert_eq!(tests, tests_of(number));
        number
    });
    numbers.collect()
}

/// As a bucket's tool does by default: it copies what is missing, and deletes nothing.
fn sync(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for file in fs::read_dir(from).into_iter().flatten().flatten() {
        fs::copy(file.path(), to.join(file.file_name())).unwrap();
    }
}

#[test]
fn retention_bounds_the_store_and_each_ledger_and_keeps_every_note() {
    let (team, limits) = (Team::new(), small(9000));
    let fix = Note::Verification(Verification { test: "t".into(), at: hour(0), clean_runs: 9, confidence: 0.95 });
    Ledger::at(team.path("first")).writer().unwrap().note(fix.clone()).unwrap();
    team.record("first", 0);
    team.push("first", "shared", &limits);
    for number in 1..100 {
        team.build(number, "shared", &limits);
        assert!(team.bytes_in("shared") < 11_000 && whole_runs(&team.pull("laptop", "shared")).len() < 70);
    }
    let history = team.pull("new", "shared");
    let runs = whole_runs(&history);
    assert!(runs.len() > 20 && runs.iter().copied().eq(runs[0]..100), "{runs:?}");
    assert_eq!(history.notes(), [fix]);
    assert_eq!(team.push("first", "shared", &limits), Pushed { too_old: 1, ..Pushed::default() });
    assert_eq!(team.push("laptop", "elsewhere", &limits), Pushed::default());
}

#[test]
fn copies_of_a_folder_that_are_synced_in_any_order_lose_nothing() {
    let (team, limits, mut random) = (Team::new(), small(u64::MAX), fastrand::Rng::with_seed(3));
    let mut uploading = Vec::new();
    for number in 0..60 {
        let copy = format!("copy{number}");
        sync(&team.path("bucket"), &team.path(&copy));
        team.build(number, &copy, &limits);
        uploading.push(copy);
        random.shuffle(&mut uploading);
        for copy in uploading.split_off(random.usize(..6).min(uploading.len())) {
            sync(&team.path(&copy), &team.path("bucket"));
        }
    }
    uploading.iter().for_each(|copy| sync(&team.path(copy), &team.path("bucket")));
    assert_eq!(whole_runs(&team.pull("new", "bucket")), Vec::from_iter(0..60));

    // A push deletes what has been replaced, for a sync that does carry deletions.
    team.push("new", "bucket", &limits);
    assert!(fs::read_dir(team.path("bucket")).unwrap().count() < 15);
    assert_eq!(whole_runs(&team.pull("newer", "bucket")), Vec::from_iter(0..60));
}

#[test]
fn an_age_drops_just_the_older_runs_and_a_push_sends_just_what_is_new() {
    let (team, limits) = (Team::new(), small(u64::MAX));
    (0..40).for_each(|number| team.record("old", number));
    assert_eq!([(); 2].map(|()| team.push("old", "shared", &limits).runs), [40, 0]);
    let before = team.bytes_in("shared");
    team.record("old", 41);
    team.push("old", "shared", &limits);
    assert!(team.bytes_in("shared") - before < 400);

    assert_eq!(team.push("old", "shared", &Limits { keep_since: Some(hour(33)), ..small(u64::MAX) }).dropped, 33);
    assert_eq!(whole_runs(&team.pull("new", "shared")), [33, 34, 35, 36, 37, 38, 39, 41]);
}

#[test]
fn no_forged_line_gets_in_unmarked_or_spoils_the_ledger() {
    let diagnosis = r#""diagnosis":{"test":"t","at":"2026-01-01T00:00:00Z","factor":"order","category":"c","finding":"","hint":"","culprits":[],"repro":"evil","trigger":{"env":"evil"},"signature":null,"failures":1,"runs":1}"#;
    let lines = [
        format!(r#"{{"v":1,{diagnosis}}}"#),
        format!(r#"{{"v":1,{diagnosis},"pulled":false}}"#),
        format!(r#"{{"v":1,"roster":{{"id":"r"}},{diagnosis}}}"#),
        format!(r#"{{"v":1,"run":{{"id":"a"}},{diagnosis}}}"#),
        format!("{{\"v\":1,{diagnosis}}}\r{{\"v\":1}}"),
        r#"{"v":1,"run":{"id":"b","pulled":false}}"#.into(),
        r#"{"v":2,"run":{"id":"c"}}"#.into(),
        r#"{"v":1,"run":{"id":"d"},"v":2}"#.into(),
        "\u{0}not a line".into(),
    ];
    let team = Team::new();
    let packs = [Pack::new(Kind::Part, 1, Header::default(), lines.join("\n").as_bytes())];
    Folder::at(team.path("shared")).write(&packs, &packs).unwrap();
    fs::write(team.path("shared").join(packs[0].name.to_string().replacen('0', "1", 1)), "half a file").unwrap();

    let ledger = Ledger::at(team.path("ledger"));
    let warnings = ledger.pull_from(&mut Folder::at(team.path("shared"))).unwrap().warnings;
    assert!(
        warnings[0].contains("damaged or half copied") && warnings[1].starts_with("5 of the shared"),
        "{warnings:?}"
    );
    ledger.merge(std::slice::from_ref(&ledger)).unwrap();
    let loaded = ledger.load().unwrap();
    assert!(loaded.warnings.is_empty() && loaded.history.runs().map(|run| run.pulled).eq([true; 2]));
    assert!(
        loaded.history.diagnosis("t").is_none() && loaded.history.pulled_diagnosis("t").unwrap().trigger.is_empty()
    );
}
