//! Turns what is wanted of a run into a command, by asking the harness's plugin.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use flakehost_plugin::drive::{FailureExit, Invocation, Isolation, Request, Unsupported, Want};
use flakehost_plugin::{Plugin, TestId};
use tempfile::TempDir;

use super::environment::edited;
use super::rejected::Added;
use super::{Suite, project};
use crate::command::{CommandLine, OUT_TOKEN};
use crate::files;
use crate::process::Launch;
use crate::registry::Entry;

/// The longest command line, with the variables that flakehost sets, that is sure to start. Linux allows one word
/// 128 KiB, and a shell gets its script as one word. Windows starts `.cmd` files by `cmd`, which allows 8,191 in all.
const COMMAND_BYTES: usize = if cfg!(windows) { 8_000 } else { 100_000 };

/// The outer error is a fault. The inner one is the plain answer that this suite cannot be run so.
pub type PlanOrUnsupported<T> = Result<Result<T, Unsupported>>;

/// What is wanted of a run. The fields are those of [`Request`]; the default is the user's own run.
#[derive(Debug, Clone, Default)]
pub struct RunRequest {
    pub wants: Vec<Want>,
    pub keep_going: bool,
    pub no_retries: bool,
    pub no_thresholds: bool,
    pub gating: bool,
}

impl RunRequest {
    /// These tests alone, each to its end, with no checks that only the whole suite could meet.
    pub fn only(tests: Vec<TestId>) -> Self {
        Self { wants: vec![Want::Only(tests)], keep_going: true, no_thresholds: true, ..Self::default() }
    }
}

/// One run, ready to start. Change `launch` to add variables, a wrapper, a timeout or an echo.
pub struct Plan<'a> {
    pub launch: Launch,
    /// Whether it runs only some of the suite.
    pub subset: bool,
    /// The plugin's helper files and reports. They last as long as the plan.
    pub scratch: TempDir,
    /// Whether it takes tests away from the neighbours that could affect them.
    pub(super) alone: bool,
    pub(super) steering: Steering<'a>,
    /// The folder that holds whatever is written at `{out}`.
    pub(super) out: Option<PathBuf>,
}

/// A plugin's answer, put back into the user's command.
#[derive(Default)]
pub(super) struct Steering<'a> {
    pub driver: Option<&'a Entry>,
    pub added: Added,
    pub command: CommandLine,
    /// The folder that the harness itself runs in.
    pub dir: PathBuf,
    pub env: Vec<(String, String)>,
    pub reports: Vec<String>,
    pub goes_on: bool,
    pub isolation: Isolation,
    pub failure_exit: FailureExit,
    pub order_not_kept: Option<String>,
    pub uses_daemon: bool,
}

impl Plan<'_> {
    /// What the harness keeps apart under this command.
    pub fn isolation(&self) -> &Isolation {
        &self.steering.isolation
    }

    /// The exit codes by which the harness says that only tests failed.
    pub fn failure_exit(&self) -> &FailureExit {
        &self.steering.failure_exit
    }

    /// The part of an earlier run's order that was asked for and cannot be had.
    pub fn order_not_kept(&self) -> Option<&str> {
        self.steering.order_not_kept.as_deref()
    }

    /// Whether a daemon outside the command runs the tests.
    pub fn uses_daemon(&self) -> bool {
        self.steering.uses_daemon
    }
}

type Hook<'h> = &'h dyn Fn(&dyn Plugin, &Request) -> Result<Invocation, Unsupported>;

impl<'a> Suite<'a> {
    /// The user's own run, with the harness asked to name its passes where it can be.
    pub fn plain_plan(&self) -> Result<Plan<'a>> {
        Ok(self.plan(&RunRequest::default())??)
    }

    /// Plans a run. A selection that does not fit on a command line is unsupported; a run with no wants never is.
    pub fn plan(&self, ask: &RunRequest) -> PlanOrUnsupported<Plan<'a>> {
        match self.plan_with(ask, &|plugin, request| plugin.drive(request))? {
            Err(_) if ask.wants.is_empty() => Ok(Ok(self.finish_plan(ask, scratch()?, self.unsteered(ask.gating))?)),
            planned => Ok(planned.map(|mut plan| {
                plan.steering.added.is_optional = ask.wants.is_empty();
                plan
            })),
        }
    }

    /// Plans a run whose invocation comes from another hook than `drive`.
    pub fn plan_with(&self, ask: &RunRequest, hook: Hook) -> PlanOrUnsupported<Plan<'a>> {
        let scratch = scratch()?;
        let mut request = request(ask, scratch.path());
        request.wants = match self.unmask(&ask.wants)? {
            Ok(wants) => wants,
            Err(unsupported) => return Ok(Err(unsupported)),
        };
        Ok(match self.steer(request, hook)? {
            Ok(steering) => Some(self.finish_plan(ask, scratch, steering)?)
                .filter(|plan| ask.wants.is_empty() || fits(&plan.launch))
                .ok_or_else(|| Unsupported::new("the selected tests do not fit on a command line")),
            Err(unsupported) => Err(unsupported),
        })
    }

    /// A shell line for a person in the folder `from` that does what is asked, with these further variables, and with
    /// `wrapper` before the command. Any helper files are written to `helpers`, and stay there.
    pub fn paste(
        &self,
        ask: &RunRequest,
        env: &[(String, String)],
        wrapper: &[String],
        helpers: &Path,
        from: &Path,
    ) -> PlanOrUnsupported<String> {
        let ask = &RunRequest { wants: super::unmask::showable(&ask.wants), ..ask.clone() };
        let mut request = request(ask, helpers);
        request.for_people = true;
        let mut steering = match self.steer(request, &|plugin, request| plugin.drive(request))? {
            Ok(steering) => steering,
            Err(_) if ask.wants.is_empty() && !self.spec.command.as_str().is_empty() => self.unsteered(false),
            Err(unsupported) => return Ok(Err(unsupported)),
        };
        steering.env.extend(self.environment.after(&self.outline.named_env));
        steering.env.extend_from_slice(env);
        let command = steering.command.with_out(&std::env::temp_dir().join("flakehost-report.xml").to_string_lossy());
        let command =
            if wrapper.is_empty() { command } else { CommandLine::words(wrapper.iter().chain(&command.argv())) };
        let dir = (self.spec.dir != from).then(|| files::shown(&self.spec.dir, from));
        Ok(Ok(command.pasteable(dir.as_deref(), &steering.env)))
    }

    fn unsteered(&self, keep_going: bool) -> Steering<'a> {
        Steering { command: self.own_command(keep_going), dir: self.runner_dir(), ..Steering::default() }
    }

    fn steer(&self, mut request: Request, hook: Hook) -> PlanOrUnsupported<Steering<'a>> {
        let (site, entry) = match self.driver() {
            Ok(driver) => driver,
            Err(unsupported) => return Ok(Err(unsupported)),
        };
        (request.command, request.project) = (site.command.clone(), project(entry, &site.dir));
        let invocation = match entry.call(|plugin| hook(plugin, &request))? {
            Ok(invocation) => invocation,
            Err(unsupported) => return Ok(Err(unsupported)),
        };
        let added = Added::of(&request, &invocation);
        if let Some(refusal) = self.rejections.refusal(&entry.info.name, &added) {
            return Ok(Err(refusal));
        }
        let Invocation {
            argv, env, files, reports, goes_on, isolation, failure_exit, order_not_kept, uses_daemon, ..
        } = invocation;
        let env = [env, self.environment.edits.clone()].concat();
        let command = match site.replace(&argv, |name, old| edited(name, Some(old.to_owned()), &env)) {
            Some(command) => command,
            None if self.spec.command.as_str().is_empty() && !argv.is_empty() => CommandLine::words(&argv),
            None if argv == site.command.argv || argv.is_empty() => self.own_command(request.gating),
            None => {
                let reason = format!(
                    "the {} command is inside a script or Makefile that flakehost cannot change",
                    entry.info.name
                );
                return Ok(Err(Unsupported::new(reason)));
            }
        };
        for (name, text) in files {
            if !Path::new(&name).components().all(|part| matches!(part, Component::Normal(_))) {
                return Err(entry.fault(format!("its helper file `{name}` is outside the scratch folder")).into());
            }
            let (scratch, name) = (Path::new(&request.scratch), Path::new(&name));
            let path = scratch.join(name);
            let written = fs::create_dir_all(scratch)
                .and_then(|()| crate::write::folder(scratch, name.parent().unwrap_or(name)))
                .and_then(|_| crate::write::replace(&path, text));
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
        let (driver, dir, env) = (Some(entry), site.dir, self.environment.after(&env));
        Ok(Ok(Steering {
            driver,
            added,
            command,
            dir,
            env,
            reports,
            goes_on,
            isolation,
            failure_exit,
            order_not_kept,
            uses_daemon,
        }))
    }

    fn finish_plan(&self, ask: &RunRequest, scratch: TempDir, steering: Steering<'a>) -> Result<Plan<'a>> {
        let (mut command, mut out) = (steering.command.clone(), None);
        if self.spec.command.as_str().contains(OUT_TOKEN) {
            let folder = self.spec.out_dir.as_deref().unwrap_or(scratch.path()).join(crate::unique_id());
            let report = folder.join("report.xml");
            let is_folder = self.spec.command.as_str().contains(&format!("{OUT_TOKEN}/"));
            fs::create_dir_all(if is_folder { &report } else { &folder })
                .with_context(|| format!("cannot make {}", folder.display()))?;
            (command, out) = (command.with_out(&report.to_string_lossy()), Some(folder));
        }
        let (dir, timeout) = (self.spec.dir.clone(), self.spec.timeout);
        let env =
            [self.environment.variables(), self.environment.after(&self.outline.env), steering.env.clone()].concat();
        let launch = Launch { argv: command.argv(), env, dir, timeout, ..Launch::default() };
        let picks = ask.wants.iter().any(|want| matches!(want, Want::Only(_) | Want::Sequence(_)));
        let narrows = |want: &Want| matches!(want, Want::Units(_) | Want::Except(_) | Want::List);
        let subset = picks || ask.wants.iter().any(narrows);
        let alone = picks && steering.isolation != Isolation::Test;
        Ok(Plan { launch, subset, alone, scratch, steering, out })
    }
}

fn fits(launch: &Launch) -> bool {
    let variables = launch.env.iter().flat_map(|(name, value)| [name, value]);
    launch.argv.iter().chain(variables).map(|word| word.len() + 1).sum::<usize>() < COMMAND_BYTES
}

fn scratch() -> Result<TempDir> {
    tempfile::Builder::new().prefix("flakehost-").tempdir().context("cannot make a temporary folder")
}

fn request(ask: &RunRequest, scratch: &Path) -> Request {
    let mut request = Request::default();
    request.wants = ask.wants.clone();
    (request.keep_going, request.no_retries, request.no_thresholds) =
        (ask.keep_going, ask.no_retries, ask.no_thresholds);
    request.gating = ask.gating;
    request.scratch = scratch.to_string_lossy().into_owned();
    request
}
