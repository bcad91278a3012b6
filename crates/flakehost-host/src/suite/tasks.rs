//! Narrows a command that runs many tasks, such as the packages of a workspace, to one of them.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use flakehost_core::judge::Judgement;
use flakehost_core::package;
use flakehost_plugin::TestId;
use flakehost_plugin::drive::Command;
use flakehost_plugin::launch::Exit;

use super::{Execution, Spec, Suite};
use crate::command::{CommandLine, Kind, Outline, Step};
use crate::process::Status;
use crate::read::{Reading, TaskReading};
use crate::registry::Fault;

/// One task's suite, if it can be run alone, and its share of a run.
pub type TaskRun<'a> = (Option<Suite<'a>>, Execution);

#[derive(Debug, Clone)]
pub(super) struct Task {
    name: String,
    package: Option<String>,
}

impl<'a> Suite<'a> {
    /// The suite in which to run a test: that of its package where the command can be narrowed to it, or else this one.
    pub fn for_test(self, id: &str) -> Result<Self, Fault> {
        Ok(self.of_package(id)?.unwrap_or(self))
    }

    pub(crate) fn of_package(&self, id: &str) -> Result<Option<Self>, Fault> {
        self.narrow(Task { name: String::new(), package: package::split(id).0.map(String::from) })
    }

    /// The same suite in a copy of the project, where `spec` runs it.
    pub fn in_copy(&self, spec: Spec) -> Result<Self, Fault> {
        let depth =
            self.reader.root().and_then(|root| self.spec.dir.strip_prefix(root).ok()).map(|dir| dir.iter().count());
        let mut reader = self.reader.clone();
        reader.packages = None;
        if let Some(root) = depth.and_then(|depth| spec.dir.ancestors().nth(depth)) {
            reader = reader.in_project(root);
        }
        let whole = Self::new(spec, reader)?;
        let narrowed = self.task.clone().map(|task| whole.narrow(task)).transpose()?;
        Ok(narrowed.flatten().unwrap_or(whole))
    }

    /// Whether the command runs tasks that cannot be seen, and so may run the tests of any package.
    pub fn runs_tasks(&self) -> bool {
        self.steps.iter().any(|(step, _)| step.kind == Kind::Tasks)
    }

    /// What people call the one task that it runs: its package, or else its name.
    pub fn task_name(&self) -> Option<&str> {
        self.task.as_ref().map(|task| task.package.as_deref().unwrap_or(&task.name))
    }

    /// Takes a failed run apart: the suite of each task that had tests, with its share of the run. Passing tasks have a
    /// suite of their own only where one can be made.
    ///
    /// None unless the launcher is the command's last step, ran every task, and blames only tasks whose tests failed.
    pub fn split(&self, run: &Execution) -> Result<Option<Vec<TaskRun<'a>>>> {
        let is_last = |step: &Step| self.steps.last().is_some_and(|(last, _)| std::ptr::eq(last, step));
        let is_seen_through = self.launcher().is_some_and(|step| is_last(step) && !step.around.is_opaque)
            && !self.steps.iter().any(|(step, _)| step.kind == Kind::Unread || step.runs_a_project_file());
        if !is_seen_through || !run.reading.has_every_task || matches!(self.judge(run, false)?, Judgement::Crashed(_)) {
            return Ok(None);
        }
        let (mut parts, mut failed) = (Vec::new(), HashSet::<TestId>::new());
        let mut failed_packages = HashSet::new();
        for task in run.reading.tasks.iter().filter(|task| task.exit.is_some() || !task.sections.is_empty()) {
            let suite = self.narrow(Task { name: task.name.clone(), package: task.package.clone() })?;
            let part = Self::share_of(run, task);
            let has_failures = part.reading.failed().next().is_some();
            // Tasks of one package share their ids, so a rerun of one would pass a test that always fails in the other.
            let are_its_own = !has_failures || failed_packages.insert(&task.package);
            failed.extend(part.reading.failed().map(|test| test.id.clone()));
            if has_failures != task.exit.is_some() || !are_its_own || (has_failures && suite.is_none()) {
                return Ok(None);
            }
            suite.iter().zip(&part.reading.sections).for_each(|(suite, first)| suite.assume_harness(&first.harness));
            parts.push((suite, part));
        }
        let has_all = run.reading.failed().all(|test| failed.contains(&test.id));
        Ok((has_all && !failed.is_empty()).then_some(parts))
    }

    fn share_of(run: &Execution, task: &TaskReading) -> Execution {
        let mut reading = Reading::of(task.sections.clone());
        let is_cached = flakehost_core::evidence::is_cached(&run.reading.sections);
        reading.sections.iter_mut().for_each(|section| section.parsed.cached |= is_cached);
        // The whole run's failures have what its reports and its files add to them.
        for test in reading.sections.iter_mut().flat_map(|section| &mut section.parsed.tests) {
            if let Some(whole) =
                Some(&*test).filter(|test| test.ended_failed()).and_then(|it| run.reading.test(it.id.as_str()))
            {
                test.attempts.clone_from(&whole.attempts);
            }
        }
        let status = match task.exit {
            None => Status::Exited(0),
            Some(Exit::Code(code)) => Status::Exited(code),
            Some(Exit::Signal(signal)) => Status::Signalled(signal),
            Some(_) => run.status,
        };
        Execution {
            status,
            reading,
            output: String::new(),
            crash: None,
            rejected: None,
            fault: None,
            unread: None,
            command_key: run.command_key.clone(),
            warnings: Vec::new(),
            ..*run
        }
    }

    fn narrow(&self, task: Task) -> Result<Option<Self>, Fault> {
        let Some((launcher, _)) = self.steps.iter().rfind(|(step, _)| step.kind == Kind::Tasks) else {
            return Ok(None);
        };
        let packages = self.reader.packages.as_ref();
        let folder = task.package.as_ref().and_then(|path| Some(packages.filter(|it| it.has(path))?.root.join(path)));
        let (Spec { command, dir, .. }, registry) = (&self.spec, self.reader.registry);
        let outline = Outline::of_task(command, dir, registry, launcher.own_words(), &task.name, folder.as_deref())?;
        if outline.narrowed.is_none() {
            return Ok(None);
        }
        let suite = Self::of_outline(outline, self.spec.clone(), self.reader.clone())?;
        // Its runs are compared with those of the whole command.
        let (command_key, environment) = (self.command_key.clone(), self.environment.clone());
        Ok(Some(Self { command_key, environment, task: Some(task), ..suite }))
    }

    /// The step that runs tasks, when no other step is seen to run any tests.
    fn launcher(&self) -> Option<&Step> {
        let mut steps = self.steps.iter().filter(|(step, runner)| step.kind == Kind::Tasks || runner.is_some());
        let ((step, _), None) = (steps.next()?, steps.next()) else { return None };
        (step.kind == Kind::Tasks).then_some(step)
    }

    pub(super) fn launcher_command(&self) -> Command {
        Command::new(self.launcher().into_iter().flat_map(Step::own_words))
    }

    /// The command to run when no plugin changes it. With `keep_going`, one failed task does not stop the others.
    pub(super) fn own_command(&self, keep_going: bool) -> CommandLine {
        let going_on = || {
            let Step { site, keep_going: words, .. } =
                self.launcher().filter(|it| keep_going && !it.keep_going.is_empty())?;
            site.replace(&[&site.command.argv[..], words].concat(), |_, _| None)
        };
        self.outline.narrowed.clone().or_else(going_on).unwrap_or_else(|| self.spec.command.clone())
    }

    /// The folder that the runner starts in, as far as that is known.
    pub fn runner_dir(&self) -> PathBuf {
        let of_task = || Some(self.reader.root()?.join(self.task.as_ref()?.package.as_ref()?));
        let of_site = || if let [(site, _)] = &self.recognized[..] { Some(site.dir.clone()) } else { None };
        of_site().or_else(of_task).unwrap_or_else(|| self.spec.dir.clone())
    }
}
