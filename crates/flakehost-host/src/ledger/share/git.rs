//! Packs in a git remote, under a ref that is no branch.
//!
//! Each pack is a commit with no parent, and the ref names a commit whose parents are those. So git sends only the
//! packs that the other side lacks, and a dropped pack leaves no history behind. A job that loses the race for the ref
//! pushes its packs to refs of their own, which cannot clash, and the next winner takes them in.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;
use jiff::Timestamp;

use super::Store;
use super::pack::{MOST_BYTES, Name, Pack};
use crate::process::{self, Launch, Status};
use crate::{git, shared_file};

const THERE: &str = "refs/flakehost/";
/// The copies of the remote's refs.
const HERE: &str = "refs/flakehost-fetched/";
const LEDGER: &str = "ledger";
const PENDING: &str = "ledger-pending/";
const SUBJECT: &str = "flakehost ledger, format 1";
const COMMITTER: &str = "flakehost <flakehost@invalid>";
/// Far more than upkeep leaves.
const MOST_PACKS: usize = 10_000;
/// So many refs fit on a command line on every system.
const REFS_AT_ONCE: usize = 100;

pub struct Git {
    dir: PathBuf,
    remote: String,
    /// What sets this project's refs apart from those of others in its repository.
    folder: String,
    timeout: Duration,
    /// Checkouts that share a repository share its copies of the refs.
    _lock: File,
    tip: Option<String>,
    /// The commit of each pending ref, by the ref's name in the remote.
    pending: Vec<(String, String)>,
    commits: HashMap<Name, String>,
    blobs: HashMap<Name, String>,
}

impl Git {
    pub fn open(dir: &Path, remote: &str, folder: &str, timeout: Duration) -> Result<Self> {
        let common = git::run(dir, &["rev-parse", "--git-common-dir"]).context("this is not a git repository")?;
        let lock = dir.join(common.trim_end()).join("flakehost.lock");
        Ok(Self {
            _lock: shared_file::lock(&lock).with_context(|| format!("cannot write {}", lock.display()))?,
            dir: dir.into(),
            remote: remote.into(),
            folder: folder.into(),
            timeout,
            tip: None,
            pending: Vec::new(),
            commits: HashMap::default(),
            blobs: HashMap::default(),
        })
    }

    /// Talks to the remote, within the timeout. Returns git's complaint, if it has one.
    fn call(&self, options: &[&str], refspecs: &[String]) -> Result<Option<String>> {
        // A mirror would refuse to push single refs.
        let mirror = format!("remote.{}.mirror=false", self.remote);
        let settings = ["-c", &mirror]
            .into_iter()
            .filter(|_| !self.remote.contains(['=', ':', '\\']) && !self.remote.starts_with('/'));
        let words = ["git"].into_iter().chain(settings).chain(options.iter().copied()).chain(["--", &self.remote]);
        let launch = Launch {
            argv: words.map(String::from).chain(refspecs.iter().cloned()).collect(),
            env: vec![("GIT_TERMINAL_PROMPT".into(), "0".into())],
            dir: self.dir.clone(),
            timeout: Some(self.timeout),
            ..Launch::default()
        };
        let finished = process::run(&launch)?;
        match finished.status {
            Status::Exited(0) => Ok(None),
            Status::Exited(_) => Ok(Some(complaint(&String::from_utf8_lossy(&finished.output)))),
            other => bail!("git {other}"),
        }
    }

    fn fetch(&self) -> Result<()> {
        let [there, here] = [THERE, HERE].map(|start| format!("{start}{}{LEDGER}*", self.folder));
        let known = format!("--negotiation-tip={here}");
        let options = [
            "fetch",
            "--quiet",
            "--prune",
            "--no-prune-tags",
            "--no-tags",
            "--refmap=",
            "--no-filter",
            "--no-write-fetch-head",
            "--no-auto-gc",
            "--no-recurse-submodules",
            &known,
        ];
        let attempt = || self.call(&options, &[format!("+{there}:{here}")]);
        // A pending ref can be deleted between being offered and being asked for.
        let complaint = match attempt()? {
            Some(_) => attempt()?,
            None => None,
        };
        complaint.map_or(Ok(()), |complaint| bail!(complaint))
    }

    fn push(&self, lease: Option<&str>, refspecs: &[String]) -> Result<Option<String>> {
        let options = ["push", "--quiet", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"];
        self.call(&options.into_iter().chain(lease).collect::<Vec<_>>(), refspecs)
    }

    /// Makes a commit for each new pack, and returns the one that has all of `packs` as its parents. No ref is changed.
    fn commit(&mut self, packs: &[Pack], fresh: &[Pack]) -> Result<String> {
        let mut new: Vec<&Pack> =
            packs.iter().chain(fresh).filter(|pack| !self.blobs.contains_key(&pack.name)).collect();
        new.sort_by_key(|pack| &pack.name);
        new.dedup_by_key(|pack| &pack.name);
        let mut script = Vec::new();
        let begin = |script: &mut Vec<u8>, mark: usize, time: i64, subject: &str| {
            let head = format!("reset {HERE}new\ncommit {HERE}new\nmark :{mark}\ncommitter {COMMITTER} {time} +0000");
            writeln!(script, "{head}\ndata {}\n{subject}", subject.len())
        };
        for (at, Pack { name, file, .. }) in new.iter().enumerate() {
            let (blob, commit) = (2 * at + 1, 2 * at + 2);
            writeln!(script, "blob\nmark :{blob}\ndata {}", file.len())?;
            script.extend_from_slice(file);
            // Its time is fixed, so that one pack is one commit whoever makes it.
            begin(&mut script, commit, 1_000_000_000, &name.to_string())?;
            writeln!(script, "M 100644 :{blob} {name}\n\nget-mark :{commit}")?;
        }
        let place = |name: &Name, known: &HashMap<Name, String>, offset: usize| {
            new.iter()
                .position(|pack| pack.name == *name)
                .map_or_else(|| known[name].clone(), |at| format!(":{}", 2 * at + offset))
        };
        let last = 2 * new.len() + 1;
        begin(&mut script, last, Timestamp::now().as_second(), SUBJECT)?;
        for Pack { name, .. } in packs {
            writeln!(script, "merge {}", place(name, &self.commits, 2))?;
        }
        for Pack { name, .. } in packs {
            writeln!(script, "M 100644 {} {name}", place(name, &self.blobs, 1))?;
        }
        writeln!(script, "\nget-mark :{last}\nreset {HERE}new\n")?;
        let made = String::from_utf8(git::filter(&self.dir, &["fast-import", "--quiet"], &script)?)?;
        self.commits.extend(new.iter().map(|pack| pack.name.clone()).zip(made.lines().map(String::from)));
        made.lines().nth(new.len()).map(String::from).context("git made no commit")
    }
}

impl Store for Git {
    fn list(&mut self) -> Result<Vec<Name>> {
        self.fetch()?;
        let here = format!("{HERE}{}", self.folder);
        let refs = git::run(&self.dir, &["for-each-ref", "--format=%(objectname) %(refname) %(subject)", &here])?;
        (self.tip, self.pending) = (None, Vec::new());
        for line in refs.lines() {
            let [commit, name, subject] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { continue };
            let name = name.strip_prefix(&here).unwrap_or_default();
            if name == LEDGER {
                ensure!(
                    subject == SUBJECT,
                    "{THERE}{}{LEDGER} there is no ledger that this flakehost can read. Upgrade flakehost, or delete that ref",
                    self.folder
                );
                self.tip = Some(commit.into());
            } else if name.starts_with(PENDING) {
                self.pending.push((format!("{THERE}{}{name}", self.folder), commit.into()));
            }
        }
        let tips = self.tip.iter().chain(self.pending.iter().map(|(_, commit)| commit));
        let tips: String = tips.map(|commit| format!("{commit}\n")).collect();
        let most = format!("--max-count={MOST_PACKS}");
        let log = git::filter(&self.dir, &["rev-list", "--stdin", "--format=%H %s", &most], tips.as_bytes())?;
        let log = String::from_utf8_lossy(&log);
        let commits = log.lines().filter_map(|line| line.split_once(' '));
        self.commits = commits.filter_map(|(commit, subject)| Some((subject.parse().ok()?, commit.into()))).collect();
        Ok(self.commits.keys().cloned().collect())
    }

    fn read(&mut self, names: &[Name]) -> Result<Vec<Option<Vec<u8>>>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let asked: String = names.iter().map(|name| format!("{}:{name}\n", self.commits[name])).collect();
        let found = String::from_utf8(git::filter(&self.dir, &["cat-file", "--batch-check"], asked.as_bytes())?)?;
        let mut room = MOST_BYTES as usize;
        let mut blob = |line: &str| {
            let [id, "blob", size] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
            let size: usize = size.parse().ok()?;
            room = room.checked_sub(size)?;
            Some((id.to_owned(), size))
        };
        let blobs: Vec<Option<(String, usize)>> = found.lines().map(&mut blob).collect();
        let asked: String = blobs.iter().flatten().map(|(id, _)| format!("{id}\n")).collect();
        let output = git::filter(&self.dir, &["cat-file", "--batch"], asked.as_bytes())?;
        let (mut files, mut rest) = (Vec::new(), output.as_slice());
        for (name, blob) in names.iter().zip(blobs) {
            // A commit without its file is damaged, and listing again would not help.
            let mut file = &[][..];
            if let Some((id, size)) = blob {
                let start = memchr::memchr(b'\n', rest).map(|end| end + 1);
                let parts =
                    start.and_then(|start| Some((rest.get(start..start + size)?, rest.get(start + size + 1..)?)));
                (file, rest) = parts.context("git's answer is cut short")?;
                self.blobs.insert(name.clone(), id);
            }
            files.push(Some(file.to_vec()));
        }
        Ok(files)
    }

    fn write(&mut self, packs: &[Pack], fresh: &[Pack]) -> Result<bool> {
        let is_same =
            packs.len() == self.commits.len() && packs.iter().all(|pack| self.commits.contains_key(&pack.name));
        if packs.is_empty() || (is_same && self.pending.is_empty()) {
            return Ok(true);
        }
        self.pending.retain(|(_, pending)| self.commits.values().any(|commit| commit == pending));
        let (commit, ledger) = (self.commit(packs, fresh)?, format!("{THERE}{}{LEDGER}", self.folder));
        let lease = format!("--force-with-lease={ledger}:{}", self.tip.as_deref().unwrap_or_default());
        let Some(complaint) = self.push(Some(&lease), &[format!("{commit}:{ledger}")])? else {
            // This only saves fetching them back, and a ref that stays is taken in again.
            _ = git::run(&self.dir, &["update-ref", &ledger.replacen(THERE, HERE, 1), &commit]);
            for taken_in in self.pending.chunks(REFS_AT_ONCE) {
                _ = self.push(None, &taken_in.iter().map(|(name, _)| format!(":{name}")).collect::<Vec<_>>());
            }
            return Ok(true);
        };
        ensure!(!fresh.is_empty(), complaint);
        for packs in fresh.chunks(REFS_AT_ONCE) {
            let commits = packs.iter().map(|pack| &self.commits[&pack.name]);
            let refspecs = commits.map(|commit| format!("{commit}:{THERE}{}{PENDING}{commit}", self.folder));
            ensure!(self.push(None, &refspecs.collect::<Vec<_>>())?.is_none(), complaint);
        }
        Ok(false)
    }
}

/// The lines of git's output that say what went wrong, as one.
fn complaint(output: &str) -> String {
    let is_telling =
        |line: &&str| !line.is_empty() && !["hint:", "warning:", "To "].iter().any(|start| line.starts_with(start));
    let lines: Vec<&str> = output.lines().map(str::trim).filter(is_telling).take(2).collect();
    format!("git says: {}", flakehost_plugin::text::cut(&lines.join("; "), 400))
}
