//! A temporary copy of the project that can be put at any commit, and that runs that commit's code.

mod export;
mod folder;
mod paths;
mod reuse;

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use flakehost_core::{digest, redact};
use flakehost_host::command::CommandLine;
use flakehost_host::process::{self, Launch, Status};
use flakehost_host::revision::fingerprint;
use flakehost_host::suite::{Environment, Execution, Spec, Suite, project};
use flakehost_host::{git, log, source, write};
use flakehost_plugin::Hook;
use flakehost_plugin::relocate::{Answer, Question};

use export::{Export, GIT_PLACES, Replaced};
use folder::Folder;
pub use paths::Places;

const TAIL_LINES: usize = 8;
const ENDING: &str = ". Its output ends:";
const PREPARE_TIME: Duration = Duration::from_secs(60);

pub struct Worktree<'a, 's> {
    original: &'a Suite<'s>,
    setup: Option<&'a CommandLine>,
    pub places: Places,
    /// What all the plugins asked for.
    needs: Answer,
    environment: Environment,
    tracked: HashSet<String>,
    objections: PathBuf,
    replaced: Replaced,
    /// A digest of the lock files for which the dependencies were installed. None after a setup that failed.
    installed: Option<String>,
    /// Whether some commit has run with dependencies that were installed for other lock files.
    pub had_other_dependencies: bool,
    _folder: Folder,
}

impl<'a, 's> Worktree<'a, 's> {
    /// Makes a worktree for the repository at `checkout`, with no commit in it yet.
    pub fn create(original: &'a Suite<'s>, checkout: &Path, setup: Option<&'a CommandLine>) -> Result<Self> {
        let folder = Folder::create().context("cannot make a temporary folder. Set TMPDIR to one that has room")?;
        let name = checkout.file_name().unwrap_or("project".as_ref());
        let places = Places::new(checkout, write::folder(&folder.path, Path::new("in").join(name))?);
        let (scratch, objections) =
            (write::folder(&folder.path, "scratch")?, write::folder(&folder.path, "objections")?);

        let text = |path: &Path| path.to_string_lossy().into_owned();
        let mut question = Question::default();
        (question.checkout, question.worktree) = (text(checkout), text(&places.worktree));
        (question.scratch, question.objections) = (text(&scratch), text(&objections));
        (question.tracked, question.untracked) = (list(checkout, &[])?, list(checkout, &["--others", "--directory"])?);
        (question.command, question.setup) = (original.spec.command.to_string(), setup.map(ToString::to_string));
        question.harness = original.harness().map(|entry| entry.info.name.clone());
        let needs = ask_plugins(original, &mut question)?;

        places.link_neighbours();
        for reuse in &needs.copies {
            let cannot = || format!("cannot copy {} to {}", reuse.from, folder.path.display());
            places.reuse(reuse, setup.is_some()).with_context(cannot)?;
        }
        prepare(&needs, &scratch)?;
        let environment = Environment::new(variables(&places, &question.untracked), needs.env.clone());
        Ok(Self {
            installed: Some(locks(&needs, checkout)),
            tracked: question.tracked.into_iter().collect(),
            replaced: Replaced::default(),
            had_other_dependencies: false,
            _folder: folder,
            original,
            setup,
            places,
            needs,
            environment,
            objections,
        })
    }

    /// The folder of the checkout in which the command runs.
    pub fn own_dir(&self) -> &Path {
        &self.original.spec.dir
    }

    /// Puts the worktree at a commit, and returns the folder in which the command runs. It may not exist there.
    pub fn check_out(&mut self, commit: &str) -> Result<PathBuf> {
        let kept: Vec<String> = self.needs.copies.iter().map(|reuse| reuse.to.clone()).collect();
        let export = Export { source: &self.places.checkout, folder: &self.places.worktree };
        export.check_out(commit, &kept, &mut self.replaced)?.iter().try_for_each(|link| self.places.turn_link(link))?;
        self.places.counterpart(&self.original.spec.dir).context("the command runs outside the repository")
    }

    /// Runs the setup as far as this commit needs it, and returns the suite as it runs in `dir`.
    pub fn set_up(&mut self, dir: PathBuf, deadline: Instant) -> Result<Suite<'s>> {
        let wanted = Some(locks(&self.needs, &self.places.worktree));
        let rebuild = self.needs.rebuild.as_deref().filter(|_| self.installed == wanted);
        self.had_other_dependencies |= self.setup.is_none() && self.installed != wanted;
        if let Some(script) = rebuild.or(self.setup.map(CommandLine::as_str)).filter(|script| !script.is_empty()) {
            let argv = CommandLine::script(&self.places.command_in_worktree(script)).argv();
            let timeout = Some(deadline.saturating_duration_since(Instant::now()));
            self.installed.take_if(|_| rebuild.is_none());
            let launch =
                Launch { argv, env: self.environment.variables(), dir: dir.clone(), timeout, ..Launch::default() };
            succeed("the setup", &launch)?;
            self.installed = wanted;
        }
        let Spec { command, timeout, reports, .. } = &self.original.spec;
        let command = CommandLine::script(&self.places.command_in_worktree(command.as_str()));
        let reports = reports.iter().map(|glob| self.places.to_worktree(glob)).collect();
        let spec = Spec { command, dir, timeout: *timeout, reports, out_dir: None };
        let suite = self.original.in_copy(spec)?.with_environment(self.environment.clone());
        self.original.harness().iter().for_each(|entry| suite.assume_harness(&entry.info.name));
        Ok(suite)
    }

    /// Refuses a run of the test that shows signs of the checkout's code.
    pub fn check(&self, run: &Execution) -> Result<()> {
        // A helper withdraws its objection as its process exits.
        let has_exited = matches!(run.status, Status::Exited(0..128)) && run.reading.is_complete();
        let files = fs::read_dir(&self.objections).into_iter().flatten().flatten().filter(|_| has_exited);
        let objection = files.map(|file| fs::read_to_string(file.path()).unwrap_or_default()).next();
        let named = self.places.named_in(&run.output).into_iter().find(|path| self.tracked.contains(*path));
        let named = named.map(|path| {
            format!(
                "its output names {}. Find what leads there, such as a path in a script or a link, and make it relative",
                self.places.checkout.join(path).display()
            )
        });
        objection
            .or(named)
            .map_or(Ok(()), |why| Err(anyhow!("a run at another commit may have used the checkout's code: {why}")))
    }
}

fn list(checkout: &Path, options: &[&str]) -> Result<Vec<String>> {
    let listed = git::run(checkout, &[&["ls-files", "-z"], options].concat())?;
    Ok(listed.split_terminator('\0').map(|path| path.trim_end_matches('/').to_owned()).collect())
}

fn ask_plugins(suite: &Suite, question: &mut Question) -> Result<Answer> {
    let mut all = Answer::default();
    for entry in suite.reader.registry.with_hook(Hook::Relocate) {
        question.project = project(entry, &suite.spec.dir);
        let answer = entry.call(|plugin| plugin.relocate(question))?;
        let answer = answer.map_err(|reason| anyhow!("cannot run the command at another commit: {reason}"))?;
        let is_inside = |path: &&String| Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
        if let Some(path) =
            answer.copies.iter().map(|reuse| &reuse.to).chain(answer.files.keys()).find(|path| !is_inside(path))
        {
            bail!(entry.fault(format!("it would write `{path}`, which is outside the worktree")));
        }
        all.copies.extend(answer.copies);
        all.lock_files.extend(answer.lock_files);
        all.files.extend(answer.files);
        all.prepare.extend(answer.prepare);
        all.env.extend(answer.env);
        all.rebuild = all.rebuild.or(answer.rebuild);
    }
    Ok(all)
}

fn prepare(needs: &Answer, scratch: &Path) -> Result<()> {
    for (name, text) in &needs.files {
        write::folder(scratch, Path::new(name).parent().unwrap_or("".as_ref()))?;
        write::replace(&scratch.join(name), text)?;
    }
    for argv in needs.prepare.iter().filter(|argv| argv.first().is_some_and(|program| which::which(program).is_ok())) {
        let launch =
            Launch { argv: argv.clone(), dir: scratch.into(), timeout: Some(PREPARE_TIME), ..Launch::default() };
        succeed(&format!("`{}`, which prepares the worktree,", argv.join(" ")), &launch)?;
    }
    Ok(())
}

fn succeed(what: &str, launch: &Launch) -> Result<()> {
    let finished = process::run(launch)?;
    ensure!(finished.status.is_success(), "{what} {}{}", finished.status, ending(&source::decode(finished.output)));
    Ok(())
}

/// The last lines of some output, to follow a reason.
pub fn ending(output: &str) -> String {
    let plain = redact::tail(output, 16 << 10, log::plain);
    let lines: Vec<&str> = plain.trim_end().lines().collect();
    match lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n") {
        none if none.is_empty() => none,
        last => format!("{ENDING}\n{last}"),
    }
}

/// The first line of a reason, without the output that follows it.
pub fn without_ending(reason: &str) -> &str {
    reason.lines().next().unwrap_or_default().trim_end_matches(ENDING)
}

fn locks(needs: &Answer, top: &Path) -> String {
    digest(needs.lock_files.iter().map(|path| fingerprint(&top.join(path))))
}

/// The variables that lead into the checkout, made to lead into the worktree.
fn variables(places: &Places, untracked: &[String]) -> BTreeMap<String, String> {
    let mut moved = BTreeMap::new();
    for (name, value) in
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
    {
        let inside = Path::new(&value).strip_prefix(&places.checkout).ok();
        let is_untracked = inside.is_some_and(|inside| untracked.iter().any(|path| inside.starts_with(path)));
        // CI services can cache only what is within the checkout, so tools are often given a home there.
        let is_a_home = name.ends_with("HOME") || name.contains("CACHE") || ["TMPDIR", "TMP", "TEMP"].contains(&&*name);
        let new = match GIT_PLACES.iter().zip([".git", "", ".git/index", ".git"]).find(|(place, _)| **place == name) {
            Some((_, own)) => places.worktree.join(own).to_string_lossy().into_owned(),
            None if is_a_home && is_untracked => continue,
            None => places.to_worktree(&value),
        };
        moved.extend((new != value).then_some((name, new)));
    }
    moved
}
