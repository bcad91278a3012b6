//! Finds the files that git saw renamed, and what that makes of the ids of the tests in them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use flakehost_core::renames::{Move, prefixes};
use flakehost_core::rules::{self, Rules};
use flakehost_core::{History, Note, Rename, package};
use foldhash::{HashMap, HashSet};

use crate::ledger::Ledger;
use crate::{branch, git};

/// How many commits back renames are looked for.
const COMMITS: usize = 500;
/// A push records those of so many, for the clones that have no history to look in.
const RECORDED_COMMITS: usize = 20;
/// What joins the parts of a module's name, as in `tests.test_pay` or `shop::cart`.
const JOINERS: [&str; 3] = [".", "::", "\\"];

/// Where each renamed file is now, by its old path. Paths are from the project's root.
#[derive(Default)]
pub struct MovedFiles {
    root: PathBuf,
    files: BTreeMap<String, Moved>,
}

#[derive(Clone)]
struct Moved {
    to: String,
    pulled: bool,
}

/// How a moved file may be spelled in an id.
#[derive(Clone, Copy, PartialEq)]
enum Spelling {
    Path,
    Module,
    /// The folder, at the end of a longer name, when the whole of it moved.
    Folder,
}

/// What each old spelling becomes. One that could mean two files becomes nothing.
struct Spellings(HashMap<String, Option<(Moved, Spelling)>>);

impl MovedFiles {
    /// The renames of the latest commits and of the index, in the project at `root`.
    pub fn seen_by_git(root: &Path) -> Self {
        Self::after(root, [], [committed(root, COMMITS), staged(root)].concat())
    }

    /// Follows the recorded renames and then git's, and keeps those that the working tree bears out.
    fn after<'a>(
        root: &Path,
        recorded: impl IntoIterator<Item = &'a Rename>,
        seen: Vec<(String, Option<String>)>,
    ) -> Self {
        let recorded = recorded.into_iter().map(|one| (one.old.to_string(), Some(one.new.to_string()), one.pulled));
        let mut files = BTreeMap::<String, Option<Moved>>::new();
        let changes: Vec<_> = recorded.chain(seen.into_iter().map(|(old, new)| (old, new, false))).collect();
        // From the newest back, so that a file's later moves are known, and only the last to leave a path counts.
        for (old, new, pulled) in changes.into_iter().rev() {
            let end = new.and_then(|to| match files.get(&to) {
                Some(later) if !root.join(&to).exists() => {
                    later.clone().map(|later| Moved { pulled: pulled || later.pulled, ..later })
                }
                _ => Some(Moved { to, pulled }),
            });
            files.entry(old).or_insert(end);
        }
        let is_so = |(old, moved): &(String, Moved)| !root.join(old).exists() && root.join(&moved.to).is_file();
        let files = files.into_iter().filter_map(|(old, moved)| Some((old, moved?))).filter(is_so).collect();
        Self { root: root.into(), files }
    }

    /// For ids that are written from one of these folders of the project.
    fn spellings(&self, dirs: &BTreeSet<&str>) -> Spellings {
        let mut spellings = HashMap::<String, Option<(Moved, Spelling)>>::default();
        for (old, Moved { to, pulled }) in &self.files {
            let mut add = |old: String, to: String, spelling| {
                let known =
                    spellings.entry(old).or_insert_with(|| Some((Moved { to: to.clone(), pulled: *pulled }, spelling)));
                known.take_if(|(known, _)| known.to != to);
            };
            in_packages(old, to).for_each(|(old, new)| add(old, new, Spelling::Path));
            for (old, new) in dirs.iter().filter_map(|dir| inside(old, dir).zip(inside(to, dir))) {
                // Another suite may have a file of its own at that path.
                let is_free = |path: &str| dirs.iter().all(|dir| !self.root.join(dir).join(path).exists());
                if is_free(old) {
                    add(old.into(), new.into(), Spelling::Path);
                }
                let folders = old.rsplit_once('/').zip(new.rsplit_once('/')).filter(|((old, _), _)| is_free(old));
                folders.into_iter().for_each(|((old, _), (new, _))| add(old.into(), new.into(), Spelling::Folder));
                modules(old, new).into_iter().for_each(|(old, new)| add(old, new, Spelling::Module));
            }
        }
        Spellings(spellings)
    }

    /// Adds a rule for the new id beside each rule for a moved test, and returns the moves that called for one.
    /// `dirs` are the folders that tests run in, from the project's root.
    pub fn extend_rules(&self, rules: &mut Rules, dirs: &[&str]) -> Vec<Move> {
        let (spellings, mut moves) = (self.spellings(&dirs.iter().copied().chain([""]).collect()), Vec::new());
        let mut moved = |pattern: &str| {
            // A pattern's star can follow the file's name at once.
            let (found, _) = spellings.move_of(pattern.trim_end_matches('*'))?;
            let new = found.apply_to_pattern(pattern)?;
            moves.extend((!moves.contains(&found)).then_some(found));
            Some(new)
        };
        let mut entries = rules.quarantine.clone();
        entries.retain_mut(|entry| moved(&entry.test).map(|new| entry.test = new).is_some());
        rules.quarantine.extend(entries);
        let mut patterns: Vec<String> = rules.never_flaky.iter().filter_map(|pattern| moved(pattern)).collect();
        for (old, (Moved { to, .. }, _)) in spellings.0.iter().filter_map(|(old, new)| Some((old, new.as_ref()?))) {
            patterns.extend(rules.never_flaky.iter().flat_map(|pattern| rules::after_move(pattern, old, to)));
        }
        rules.never_flaky.extend(patterns);
        moves
    }

    /// The moves of a history's tests. Only a path is taken on trust: any other spelling must have been seen to run.
    fn moves_in(&self, history: &History) -> Vec<Move> {
        if self.files.is_empty() {
            return Vec::new();
        }
        let dirs = history.runs().filter_map(|run| run.environment.dir.as_deref()).chain([""]).collect();
        let (spellings, mut seen) = (self.spellings(&dirs), HashSet::default());
        let noted = history.notes().iter().map(|note| note.test());
        let moves = history.tests().map(|(id, _)| id).chain(noted).filter_map(|id| {
            let (found, spelling) = spellings.move_of(id.as_str())?;
            (spelling == Spelling::Path || history.key(&found.apply(id.as_str())?).is_some()).then_some(found)
        });
        moves.filter(|found| seen.insert(found.clone())).collect()
    }
}

impl Spellings {
    fn move_of(&self, id: &str) -> Option<(Move, Spelling)> {
        let head = id.split([':', ' ', '[']).next().unwrap_or(id);
        let starts = [0].into_iter().chain(head.match_indices('/').map(|(at, _)| at + 1));
        let mut found = starts
            .flat_map(|start| prefixes(&id[start..]).map(move |part| (start, part)))
            .filter_map(|(start, part)| {
                let (Moved { to, pulled }, spelling) = self.0.get(part)?.as_ref()?;
                let fits = if *spelling == Spelling::Folder { start + part.len() == head.len() } else { start == 0 };
                let (old, new) = (id[..start + part.len()].to_owned(), format!("{}{to}", &id[..start]));
                fits.then_some((Move { old, new, pulled: *pulled }, *spelling))
            })
            .collect::<Vec<_>>();
        found.sort_by_key(|(found, spelling)| (*spelling == Spelling::Path, found.old.len()));
        found.pop()
    }
}

/// How ids with a package may start before and after a file's move: within its package, or along with it.
fn in_packages<'a>(old: &'a str, new: &'a str) -> impl Iterator<Item = (String, String)> + 'a {
    old.match_indices('/').filter_map(move |(at, _)| {
        let (folder, file) = (&old[..at], &old[at + 1..]);
        let along = || Some((new.strip_suffix(file)?.strip_suffix('/')?, file));
        let (new_folder, new_file) = inside(new, folder).map(|moved| (folder, moved)).or_else(along)?;
        Some((package::qualify(folder, file), package::qualify(new_folder, new_file)))
    })
}

/// The move from an id with no package to the one test that has that id in a package. An id that a run outside the
/// package has had since is another test's.
fn into_packages(history: &History) -> Vec<Move> {
    let mut by_own_id = BTreeMap::<&str, Vec<_>>::new();
    for (key, (id, _)) in history.tests().enumerate() {
        if let (Some(package), own) = package::split(id.as_str()) {
            by_own_id.entry(own).or_default().push((key, package, id));
        }
    }
    let runs = std::cell::LazyCell::new(|| history.ordered());
    let moves = by_own_id.into_iter().filter_map(|(own, found)| {
        let (&[(new, package, id)], Some(old)) = (&found[..], history.key(own)) else { return None };
        let since = runs.iter().skip_while(|entry| !entry.roster.contains(new));
        let mut outside = since.filter(|entry| entry.run.environment.dir.as_deref() != Some(package));
        let is_one = old != new && !outside.any(|entry| entry.roster.contains(old));
        is_one.then(|| Move { old: own.into(), new: id.to_string(), pulled: false })
    });
    moves.collect()
}

fn inside<'a>(path: &'a str, dir: &str) -> Option<&'a str> {
    if dir.is_empty() { Some(path) } else { path.strip_prefix(dir)?.strip_prefix('/') }
}

/// The names that two paths may have as modules, without as many of their common first folders as may be source roots.
fn modules(old: &str, new: &str) -> Vec<(String, String)> {
    let [old, new] =
        [old, new].map(|path| path.rsplit_once('.').map_or(path, |(stem, _)| stem).split('/').collect::<Vec<_>>());
    let common = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    // A single word, such as `cart`, could as well be a title.
    let is_name = |parts: &[&str]| parts.len() > 1 || parts.iter().any(|part| part.to_lowercase().contains("test"));
    let pairs = (0..=common)
        .map(|skip| (&old[skip..], &new[skip..]))
        .filter(|(old, new)| is_name(old) && !new.is_empty() && old != new);
    pairs.flat_map(|(old, new)| JOINERS.map(|joiner| (old.join(joiner), new.join(joiner)))).collect()
}

/// Each path that was left, oldest first, with where its file went unless it was deleted.
fn committed(root: &Path, commits: usize) -> Vec<(String, Option<String>)> {
    let Ok(list) =
        git::run(root, &["rev-list", "--first-parent", "--parents", &format!("--max-count={commits}"), "HEAD", "--"])
    else {
        return Vec::new();
    };
    // A merge is compared with its first parent alone.
    let pairs = list.lines().rev().filter_map(|line| {
        Some(format!("{}\n", &line[..line.match_indices(' ').nth(1).map_or(line.len(), |(at, _)| at)]))
            .filter(|pair| pair.contains(' '))
    });
    changes(root, &["diff-tree", "--stdin", "--no-commit-id", "-r"], &pairs.collect::<String>())
}

fn staged(root: &Path) -> Vec<(String, Option<String>)> {
    changes(root, &["diff-index", "--cached", "HEAD"], "")
}

fn changes(root: &Path, command: &[&str], input: &str) -> Vec<(String, Option<String>)> {
    let ask = |likeness| {
        let options = [likeness, "--relative", "--name-status", "--diff-filter=RD", "-z", "--"];
        git::filter(root, &[command, &options].concat(), input.as_bytes())
    };
    // A partial clone lacks the content of old files, and can still tell which are the same.
    let output = ask("-M").or_else(|_| ask("-M100%")).unwrap_or_default();
    let output = String::from_utf8_lossy(&output);
    let mut fields = output.split('\0');
    let next = || {
        let (status, old) = fields.next().zip(fields.next())?;
        Some((old.to_owned(), if status.starts_with('R') { Some(fields.next()?.to_owned()) } else { None }))
    };
    std::iter::from_fn(next).collect()
}

fn recorded(history: &History) -> Vec<&Rename> {
    let renames =
        history.notes().iter().filter_map(|note| if let Note::Rename(rename) = note { Some(rename) } else { None });
    let mut renames: Vec<&Rename> = renames.collect();
    renames.sort_by_key(|rename| rename.at);
    renames
}

/// Gives each moved test its history: by what `ledger rename` recorded, and by what git saw in the project at `root`.
pub fn follow(history: &mut History, root: &Path) {
    if history.is_empty() && history.notes().is_empty() {
        return;
    }
    let (of_files, of_tests): (Vec<&Rename>, Vec<&Rename>) =
        recorded(history).into_iter().partition(|rename| rename.is_file);
    let files = MovedFiles::after(root, of_files, [committed(root, COMMITS), staged(root)].concat()).moves_in(history);
    let told: Vec<Move> = of_tests
        .iter()
        .map(|one| Move { old: one.old.to_string(), new: one.new.to_string(), pulled: one.pulled })
        .collect();
    // A test may have been renamed before its file moved, or after.
    history.follow(&[&files[..], &told, &files].concat());
    history.follow(&into_packages(history));
}

/// On the default branch, notes in the ledger which of its tests' files the latest commits moved.
pub fn record(ledger: &Ledger, root: &Path) -> Result<()> {
    let scope = branch::scope(root);
    if !branch::current(root).is_some_and(|branch| scope.is_default_branch(&branch)) {
        return Ok(());
    }
    let mut moved = MovedFiles::after(root, [], committed(root, RECORDED_COMMITS));
    if moved.files.is_empty() {
        return Ok(());
    }
    let history = ledger.without_runs()?;
    let known: HashSet<_> = recorded(&history).into_iter().map(|one| (one.old.as_str(), one.new.as_str())).collect();
    moved.files.retain(|old, moved| !known.contains(&(old.as_str(), moved.to.as_str())));
    // Without the runs, it is not known in which folder the ids begin. So any file counts whose name is in one.
    let words: HashSet<&str> =
        history.tests().flat_map(|(id, _)| id.as_str().split(['/', '\\', '.', ':', '#', ' '])).collect();
    moved.files.retain(|old, _| {
        old.rsplit('/').next().and_then(|name| name.split('.').next()).is_some_and(|stem| words.contains(stem))
    });
    if moved.files.is_empty() {
        return Ok(());
    }
    let (mut writer, at) = (ledger.writer()?, jiff::Timestamp::now());
    for (old, Moved { to, .. }) in moved.files {
        writer.note(Note::Rename(Rename { old: old.into(), new: to.into(), at, is_file: true, pulled: false }))?;
    }
    Ok(())
}
