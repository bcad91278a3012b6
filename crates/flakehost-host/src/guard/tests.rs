//! The guard on real folders, with this process in the part of both the tests and the user.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use tempfile::TempDir;

use super::leftovers::walk;
use super::*;

struct Project {
    _temp: TempDir,
    root: PathBuf,
    outside: PathBuf,
}

impl Project {
    /// A repository with a file of each kind: clean, edited, staged, converted, untracked and ignored.
    fn new() -> Self {
        let temp = tempfile::tempdir().unwrap();
        let [root, outside] = ["root", "outside"].map(|name| dunce::canonicalize(temp.path()).unwrap().join(name));
        fs::create_dir(&root).unwrap();
        let project = Self { _temp: temp, root, outside };
        project.sh("mkdir -p ../outside/b d/e .ci deps; echo theirs > ../outside/a; echo theirs too > ../outside/b/a
            for f in a b c d/a d/e/a .ci/a assumed; do echo \"first $f\" > $f; done; printf 'x\\r\\n' > crlf
            printf '.env\\ndeps/\\n' > .gitignore; echo 'crlf text' > .gitattributes; ln -s a link; chmod +x c
            git init -q; git add -A; git -c user.name=a -c user.email=a@example.com commit -qm first
            git update-index --assume-unchanged assumed; echo 'FIRST assumed' > assumed
            echo edited > b; echo staged > d/a; git add d/a; echo untracked > d/b; echo secret > .env; echo dep > deps/a");
        project
    }

    fn sh(&self, script: &str) {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(&self.root).env_clear().env("PATH", std::env::var("PATH").unwrap());
        let output = command.output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    fn run(&self, guard: &Guard, script: &str) {
        guard.before_run().unwrap();
        self.sh(script);
        guard.after_run(Some("run")).unwrap();
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.root.join(file)).unwrap()
    }

    /// Everything but the state folder, with git's own files and those outside.
    fn state(&self) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
        let entries = [&self.root, &self.outside].into_iter().flat_map(|folder| walk(folder)).flatten();
        let describe = |entry: walkdir::DirEntry| {
            let content = match fs::read_link(entry.path()) {
                Ok(target) => target.into_os_string().into_encoded_bytes(),
                Err(_) => fs::read(entry.path()).unwrap_or_default(),
            };
            (entry.path().to_owned(), (entry.metadata().unwrap().permissions().mode(), content))
        };
        entries.filter(|entry| !entry.path().starts_with(self.root.join(".flake"))).map(describe).collect()
    }

    /// The content of every file in the project, the leftovers included.
    fn contents(&self) -> BTreeSet<Vec<u8>> {
        let entries = walk(&self.root).into_iter().filter_entry(|entry| entry.file_name() != journal::FOLDER).flatten();
        entries.filter(|entry| entry.file_type().is_file()).map(|entry| fs::read(entry.path()).unwrap()).collect()
    }

    fn lost(&self, contents: &BTreeSet<Vec<u8>>) -> Vec<String> {
        contents.difference(&self.contents()).map(|bytes| String::from_utf8_lossy(bytes).into()).collect()
    }

    /// A few random writes, renames, deletions, links and changes of mode, none of them through a link.
    fn disturb(&self, random: &mut fastrand::Rng) {
        const PATHS: [&str; 15] = [
            "a", "b", "c", "d", "d/a", "d/b", "d/e", "d/e/a", ".ci/a", ".env", "link", "crlf", "assumed", "new",
            "new/a",
        ];
        for _ in 0..random.usize(1..8) {
            let [path, other] = [(); 2].map(|()| Path::new(PATHS[random.usize(..PATHS.len())]));
            if [path, other].iter().any(|path| write::folder(&self.root, path.parent().unwrap()).is_err()) {
                continue;
            }
            let (path, other) = (self.root.join(path), self.root.join(other));
            let remove = || _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
            // Many of these fail, as a rename of a folder onto a file does.
            _ = match random.u8(..7) {
                0 | 1 if !path.is_symlink() => fs::write(&path, format!("{:07}\n", random.u32(..10_000_000))),
                2 => fs::rename(&path, &other),
                3 if !path.is_symlink() => fs::set_permissions(&path, PermissionsExt::from_mode(0o700)),
                4 => {
                    remove();
                    symlink(self.outside.join(["", "a", "b", "absent"][random.usize(..4)]), &path)
                }
                5 => fs::hard_link(&other, &path),
                _ => {
                    remove();
                    Ok(())
                }
            };
        }
    }
}

/// Leaves on disk what `kill -9` would.
fn kill(guard: Guard) {
    drop(guard.state().take());
}

/// Waits for the file system's clock to move on.
fn tick() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let now = || fs::write(&file, "x").and_then(|()| entry::Stamp::at(file.path())).unwrap().changed;
    let start = now();
    while now() == start {}
}

#[test]
fn random_changes_are_undone_and_no_content_is_lost() {
    let project = Project::new();
    let before = project.state();
    for seed in 0..40 {
        let (mut random, guard) = (fastrand::Rng::with_seed(seed), Guard::open(&project.root, &[]));
        let mut contents = BTreeSet::new();
        for _ in 0..4 {
            guard.before_run().unwrap();
            project.disturb(&mut random);
            contents.extend(project.contents());
            guard.after_run(None).unwrap();
            assert!(project.state() == before, "seed {seed}");
        }
        if seed % 2 == 0 {
            guard.before_run().unwrap();
            project.disturb(&mut random);
            contents.extend(project.contents());
            kill(guard);
            recover(&project.root).unwrap();
        } else {
            guard.finish();
        }
        assert!(project.state() == before, "seed {seed}");
        assert_eq!(project.lost(&contents), [""; 0], "seed {seed}");
        fs::remove_dir_all(project.root.join(".flake/leftovers")).ok();
    }
}

#[test]
fn no_content_is_lost_whoever_is_taken_for_the_author() {
    for seed in 0..20 {
        let (project, mut random) = (Project::new(), fastrand::Rng::with_seed(seed));
        let theirs = || project.state().into_iter().filter(|(path, _)| !path.starts_with(&project.root));
        let (outside, original) = (Vec::from_iter(theirs()), project.contents());
        let guard = Guard::open(&project.root, &[]);
        let loses_nothing = |step: &dyn Fn()| {
            let before = project.contents();
            step();
            assert_eq!(project.lost(&before), [""; 0], "seed {seed}");
        };
        for _ in 0..6 {
            if random.u8(..4) == 0 {
                project.disturb(&mut random);
            }
            loses_nothing(&|| guard.before_run().unwrap());
            if random.bool() {
                project.disturb(&mut random);
            }
            let kind = ["a", "b"][random.usize(..2)];
            loses_nothing(&|| guard.after_run(Some(kind)).unwrap());
        }
        loses_nothing(&|| drop(guard.finish()));
        assert_eq!(project.lost(&original), [""; 0], "seed {seed}");
        assert_eq!(Vec::from_iter(theirs()), outside, "seed {seed}");
    }
}

#[test]
fn the_users_edits_stay_whenever_they_are_made() {
    let project = Project::new();
    let guard = Guard::open(&project.root, &[]);
    project.run(&guard, "echo test >> a; echo during the first > b");
    project.sh("echo between > c");
    project.run(&guard, "echo test >> a");
    project.run(&guard, "echo test >> a; echo during a later > d/a; echo new > notes");
    project.run(&guard, "echo test >> a; echo again >> d/a");
    let notes = guard.finish().join("\n");
    let expected = ["first a\n", "during the first\n", "between\n", "during a later\nagain\n", "new\n"];
    assert_eq!(["a", "b", "c", "d/a", "notes"].map(|file| project.read(file)), expected);
    assert!(notes.contains("put back: a.") && notes.contains("as they are: b, c, d/a, notes."), "{notes}");
}

#[test]
fn a_change_that_cannot_be_told_from_an_edit_is_kept_and_its_place_named() {
    let project = Project::new();
    let guard = Guard::open(&project.root, &[]);
    project.run(&guard, "echo whose > a");
    let notes = guard.finish();
    let place = notes.iter().find_map(|note| note.split_once("are kept: a as ")).unwrap().1.trim_end_matches('.');
    assert_eq!([project.read("a"), project.read(place)], ["first a\n", "whose\n"]);
}

#[test]
fn what_has_no_copy_is_named_first_and_never_replaced() {
    let project = Project::new();
    File::create(project.root.join("huge")).unwrap().set_len(COPIED_BYTES + 1).unwrap();
    let guard = Guard::open(&project.root, &[]);
    let warnings = guard.warnings().join("\n");
    assert!(warnings.contains(": deps/.") && warnings.contains(": huge."), "{warnings}");
    project.run(&guard, "echo small > huge; mkdir away; mv deps away/");
    assert!(guard.finish().join("\n").contains("no copy to put back: huge."));
    assert_eq!([project.read("huge"), project.read("deps/a")], ["small\n", "dep\n"]);
}

#[test]
fn only_what_git_does_not_hold_exactly_is_copied() {
    let project = Project::new();
    project.sh("seq 100000 > large; touch -t 202001010000 large; git add large");
    let guard = Guard::open(&project.root, &[]);
    assert!(project.root.join(".flake/guard/copies").metadata().unwrap().len() < 1000);
    let before = project.state();
    project.run(&guard, "rm -r large .env .flake");
    assert!(project.state() == before);
}

#[test]
fn a_version_that_every_run_writes_is_kept_once() {
    let project = Project::new();
    let guard = Guard::open(&project.root, &[]);
    (0..3).for_each(|_| project.run(&guard, "echo same > a; mkdir out; echo same > out/a"));
    project.sh("test $(grep -r same .flake/leftovers | wc -l) = 2");
}

#[cfg(target_os = "linux")]
#[test]
fn exempt_files_and_those_being_written_are_left() {
    let project = Project::new();
    let _writer = File::options().append(true).open(project.root.join("d/b")).unwrap();
    let guard = Guard::open(&project.root, &[project.root.join("reports/today")]);
    project.run(&guard, "echo more >> d/b; mkdir -p reports/today; echo ours > reports/today/a");
    assert_eq!([project.read("d/b"), project.read("reports/today/a")], ["untracked\nmore\n", "ours\n"]);
}

#[test]
fn a_recovery_waits_for_the_owners_death_and_leaves_what_was_done_since() {
    let project = Project::new();
    let guard = Guard::open(&project.root, &[]);
    guard.before_run().unwrap();
    project.sh("echo test >> a; echo test >> b; mv .env aside");
    assert!(recover(&project.root).unwrap().is_empty() && project.root.join("aside").exists());
    assert!(Guard::open(&project.root, &[]).warnings()[0].contains("another flakehost"));

    kill(guard);
    tick();
    project.sh("echo mine > b; rm c; echo mine > notes");
    let notes = recover(&project.root).unwrap().join("\n");
    assert_eq!(
        ["a", ".env", "b", "notes"].map(|file| project.read(file)),
        ["first a\n", "secret\n", "mine\n", "mine\n"]
    );
    assert!(notes.contains("put back: .env, a.") && notes.contains("as they are: b, c, notes."), "{notes}");
    project.sh("test ! -e c; test ! -e aside; grep -q edited .flake/leftovers/*/b");
    assert!(recover(&project.root).unwrap().is_empty());
}

#[test]
fn a_journal_from_elsewhere_is_not_obeyed() {
    let project = Project::new();
    let guard = Guard::open(&project.root, &[]);
    guard.before_run().unwrap();
    project.sh("echo changed > a");
    kill(guard);
    project.sh("cd .flake/guard; cp journal copy; mv copy journal");
    assert!(recover(&project.root).unwrap()[0].contains("not written in this folder"));
    assert_eq!(project.read("a"), "changed\n");
}

#[test]
fn what_is_put_back_midway_is_kept_and_a_known_edit_is_not_offered() {
    let project = Project::new();
    let guard = Guard::open(&project.root, &[]);
    project.sh("echo mine > c");
    let before = project.state();
    guard.before_run().unwrap();
    project.sh("echo mine too > c; echo test > b; rm a; mkdir new; echo one > new/a; echo two > new/b; ln -s ../../outside new/link");
    let mut offered = Vec::new();
    let choose = |changes: &[ChangedPath]| {
        offered.extend(changes.iter().map(|change| change.path.display().to_string()));
        offered.iter().map(|path| ["b", "new/a", "new/link"].contains(&path.as_str())).collect()
    };
    guard.put_back_midway(choose).unwrap();
    assert_eq!(offered, ["a", "b", "new/a", "new/b", "new/link", "new"]);
    project.sh("[ $(cat b) = edited ]; [ ! -e a ]; [ $(ls new) = b ]");
    guard.after_run(None).unwrap();
    guard.finish();
    assert_eq!(project.read("c"), "mine too\n");
    project.sh("echo mine > c");
    assert_eq!(project.state(), before);
    assert!(["test\n", "one\n", "two\n"].iter().all(|text| project.contents().contains(text.as_bytes())));
}

#[test]
fn a_commit_or_a_switch_of_branch_during_a_first_run_stays() {
    let project = Project::new();
    let commit = "git -c user.name=a -c user.email=a@example.com commit -qm more";
    project.sh(&format!(
        "git switch -qc other; echo other > a; mkdir f; echo new > f/a; git add a f; {commit} a f; git switch -q -"
    ));
    let guard = Guard::open(&project.root, &[]);
    project.run(&guard, &format!("git switch -q other; echo mine > d/e/a; {commit} d/e/a; echo test > c"));
    guard.finish();
    assert_eq!(["a", "f/a", "d/e/a", "c"].map(|file| project.read(file)), ["other\n", "new\n", "mine\n", "first c\n"]);
}

#[test]
fn what_lies_outside_is_named_first_and_new_ignored_files_last() {
    let project = Project::new();
    project.sh("ln -s ../../outside/a d/env; echo '*.db' >> .gitignore");
    let guard = Guard::open(&project.root.join("d"), &[]);
    let outside = "Not protected, being outside the project: the rest of the repository, the target of env.";
    assert_eq!(guard.warnings(), [outside]);
    project.run(&guard, "touch d/shop.db");
    assert_eq!(guard.finish(), ["New, and left because git ignores them: shop.db."]);
}
