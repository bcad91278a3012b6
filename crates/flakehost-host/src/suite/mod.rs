//! A suite: the user's command, the plugin that can steer it, and what comes of running it.

mod environment;
mod execute;
mod judge;
mod kept;
mod key;
mod merge;
mod plan;
mod quoted;
mod rejected;
mod reports;
mod results;
mod shape;
mod tasks;
mod unmask;
mod written_snapshots;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use flakehost_plugin::drive::{Project, Unsupported};
use flakehost_plugin::{Confidence, Hook};

pub use environment::Environment;
pub use execute::{COMMAND_HARNESS, Execution};
pub use kept::SavedReports;
pub use plan::{Plan, PlanOrUnsupported, RunRequest};
pub use tasks::TaskRun;

#[allow(deprecated)]
pub use crate::compat::{Ask, Kept, Sequel, Steered};

use crate::command::{CommandLine, Kind, Outline, Site, Step};
use crate::read::Reader;
use crate::registry::{Entry, Fault};

/// The most shell scripts that are read for one command.
const MOST_SCRIPTS: usize = 50;

/// How the user runs their tests.
#[derive(Debug, Clone, Default)]
pub struct Spec {
    /// Empty when it is not known. Such a suite only spells commands for people, in its harness's usual way.
    pub command: CommandLine,
    pub dir: PathBuf,
    pub timeout: Option<Duration>,
    /// Globs, from `dir`, of the reports that the command writes.
    pub reports: Vec<String>,
    /// Where the paths for `{out}` are made. Without it they are temporary.
    pub out_dir: Option<PathBuf>,
}

pub struct Suite<'a> {
    pub spec: Spec,
    pub reader: Reader<'a>,
    /// The places in the command that start a harness.
    recognized: Vec<(Site, &'a Entry)>,
    outline: Outline,
    /// The outline's steps, with those of any shell script in its place, and the harness that each starts.
    steps: Vec<(Step, Option<&'a Entry>)>,
    /// The same for commands that differ only in how they report.
    command_key: String,
    /// The name of the first harness that a run's output showed.
    seen: OnceLock<String>,
    rejections: rejected::Rejections,
    environment: Environment,
    /// The one test whose result the caller wants.
    studied: OnceLock<String>,
    /// The one task that it runs, of a command that has many.
    task: Option<tasks::Task>,
    /// Whether a run has had tests of several packages.
    spans_packages: AtomicBool,
}

impl<'a> Suite<'a> {
    pub fn new(spec: Spec, reader: Reader<'a>) -> Result<Self, Fault> {
        Self::of_outline(Outline::of(&spec.command, &spec.dir, reader.registry)?, spec, reader)
    }

    fn of_outline(mut outline: Outline, spec: Spec, reader: Reader<'a>) -> Result<Self, Fault> {
        let found = outline.steps.iter().map(|step| recognize(step, &reader)).collect::<Result<Vec<_>, _>>()?;
        // A harness that is only guessed at gives way to one that is sure.
        let in_sites = outline.steps.iter().zip(&found).filter(|(step, _)| step.is_site());
        let surest = in_sites.filter_map(|(_, found)| found.map(|(confidence, _)| confidence)).max();
        let is_surest = |found: &(Confidence, &Entry)| found.0 >= surest.unwrap_or(Confidence::Sure);
        let runners = found.into_iter().map(|found| found.filter(is_surest).map(|(_, entry)| entry));
        let own: Vec<(Step, Option<&Entry>)> = outline.steps.iter().cloned().zip(runners).collect();

        let sites = own.iter().filter(|(step, _)| step.is_site());
        let recognized = sites.filter_map(|(step, runner)| Some((step.site.clone(), (*runner)?))).collect();
        let flags = |runner: Option<&'a Entry>| runner.map_or(&[][..], |entry| &entry.info.reporting_flags);
        let command_key = key::command_key(own.iter().map(|(step, runner)| (step, flags(*runner))));
        let steps = open_scripts(own, &reader, &mut outline)?;
        let seen = reader.forced.map(|entry| OnceLock::from(entry.info.name.clone())).unwrap_or_default();
        let (environment, studied) = (Environment::default(), OnceLock::new());
        let (task, spans_packages) = (None, AtomicBool::new(false));
        Ok(Self {
            spec,
            reader,
            recognized,
            outline,
            steps,
            command_key,
            seen,
            rejections: Default::default(),
            environment,
            studied,
            task,
            spans_packages,
        })
    }

    /// The same suite, with these changes to the variables of every run.
    pub fn with_environment(self, environment: Environment) -> Self {
        Self { environment, ..self }
    }

    /// Every simple command that the command comes down to, behind `sh -c` and the launchers that plugins know.
    pub fn sites(&self) -> impl Iterator<Item = &Site> {
        self.outline.sites()
    }

    /// The first step, and each that starts a runner. An earlier step may make what any other needs.
    pub(crate) fn steps_that_must_start(&self) -> impl Iterator<Item = &Step> {
        let steps = self.steps.iter().filter(|(step, _)| step.kind != Kind::Setup).enumerate();
        steps.filter(|(at, (_, runner))| *at == 0 || runner.is_some()).map(|(_, (step, _))| step)
    }

    /// Names the harness of a command that does not show it, as its first run would.
    pub fn assume_harness(&self, name: &str) {
        self.seen.get_or_init(|| name.to_owned());
    }

    /// From now on, ends a run that has reported this test's failure and then stays silent, as when the test left a
    /// thread waiting. Such a run has timed out, and keeps its results. `test` may be a part of an id.
    pub fn end_runs_once_failed(&self, test: &str) {
        self.studied.get_or_init(|| test.to_owned());
    }

    /// The plugin of the harness that the command starts, when there is just one.
    pub fn harness(&self) -> Option<&'a Entry> {
        self.driver().ok().map(|(_, entry)| entry)
    }

    /// Whether only a run can show which harness the command starts: it names none, or one that another shares.
    pub fn is_harness_unsure(&self) -> bool {
        let Ok((site, guessed)) = self.driver() else { return true };
        let mut drivers = self.reader.registry.with_hook(Hook::Drive);
        self.seen.get().is_none() && drivers.any(|other| takes_over(other, guessed, &site))
    }

    /// Whether the harness is inside a script or Makefile, which may start it more than once. Steering reaches every
    /// such start alike.
    pub fn is_hidden(&self) -> bool {
        self.driver().is_ok_and(|(site, _)| site.glimpsed)
    }

    fn driver(&self) -> Result<(Site, &'a Entry), Unsupported> {
        match (self.recognized.as_slice(), self.seen.get().and_then(|name| self.reader.registry.get(name))) {
            // Two harnesses may share a command, such as a task of a build tool. Its output then says which it starts.
            ([(site, guessed)], Some(seen)) if takes_over(seen, guessed, site) => Ok((site.clone(), seen)),
            ([only], _) => Ok(only.clone()),
            ([], Some(entry)) if entry.info.has(Hook::Drive) => {
                let mut site = Site::hidden(&self.runner_dir());
                site.command.sealed = !self.spec.command.as_str().is_empty();
                Ok((site, entry))
            }
            ([], Some(entry)) => Err(Unsupported::new(format!("the {} plugin only reads output", entry.info.name))),
            ([], None) => Err(Unsupported::new("no harness is recognised in the command")),
            _ => Err(Unsupported::new("the command starts more than one test runner")),
        }
    }

    /// The folder of each runner that is recognised in the command.
    pub fn harness_dirs(&self) -> impl Iterator<Item = &std::path::Path> {
        self.recognized.iter().map(|(site, _)| site.dir.as_path())
    }
}

/// Whether the harness that a run showed is as sure of the command as the one that was picked for it.
fn takes_over(seen: &Entry, guessed: &Entry, site: &Site) -> bool {
    let confidence = |entry: &Entry| entry.call(|plugin| plugin.recognize(&site.command)).unwrap_or_default();
    !std::ptr::eq(seen, guessed) && seen.info.has(Hook::Drive) && confidence(seen) >= confidence(guessed)
}

/// The plugin that is surest that a step starts its harness.
fn recognize<'a>(step: &Step, reader: &Reader<'a>) -> Result<Option<(Confidence, &'a Entry)>, Fault> {
    let mut best = None;
    for entry in reader.registry.with_hook(Hook::Drive).filter(|_| step.is_command()) {
        let confidence = entry.call(|plugin| plugin.recognize(&step.site.command))?;
        let allowed = reader.forced.is_none_or(|forced| std::ptr::eq(forced, entry));
        if allowed && confidence > best.map_or(Confidence::No, |(best, _)| best) {
            best = Some((confidence, entry));
        }
    }
    Ok(best)
}

/// Puts the steps of each shell script in its place, unless it is a runner, and adds their variables to `outline`.
fn open_scripts<'a>(
    mut waiting: Vec<(Step, Option<&'a Entry>)>,
    reader: &Reader<'a>,
    outline: &mut Outline,
) -> Result<Vec<(Step, Option<&'a Entry>)>, Fault> {
    let (mut steps, mut opened) = (Vec::new(), 0);
    while let Some((mut step, runner)) = waiting.pop() {
        let script = if runner.is_none() { Outline::of_script_file(&step, reader.registry)? } else { None };
        let Some(script) = script else {
            steps.push((step, runner));
            continue;
        };
        opened += 1;
        if opened > MOST_SCRIPTS {
            step.kind = Kind::Unread;
            steps.push((step, None));
            continue;
        }
        outline.add_env_of(&script);
        for step in script.steps {
            let sure = recognize(&step, reader)?.filter(|&(confidence, _)| confidence == Confidence::Sure);
            waiting.push((step, sure.map(|(_, entry)| entry)));
        }
    }
    steps.reverse();
    Ok(steps)
}

/// What a plugin asked to see of a folder.
pub fn project(entry: &Entry, dir: &std::path::Path) -> Project {
    let mut project = Project::default();
    project.dir = dir.to_string_lossy().into_owned();
    let inside =
        entry.info.reads.iter().filter(|name| !name.contains("..") && std::path::Path::new(name).is_relative());
    let texts =
        inside.filter_map(|name| Some((name.clone(), crate::source::decode(std::fs::read(dir.join(name)).ok()?))));
    project.texts = texts.collect();
    let value = |name: &String| Some((name.clone(), std::env::var(name).ok()?));
    project.variables = entry.info.variables.iter().filter_map(value).collect();
    project
}
