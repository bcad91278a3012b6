//! Runs a plan, reads what it printed and wrote, and says whether it crashed.

use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};
use flakehost_core::{Section, evidence, redact};
use flakehost_plugin::drive::Unsupported;
use flakehost_plugin::{Attempt, Ending, Outcome, Parsed, Test};
use jiff::Timestamp;

use super::reports::Stamps;
use super::{Plan, Suite};
use crate::process::{self, Status};
use crate::read::{Hints, Reading};
use crate::registry::Fault;
use crate::{files, log, pick_test, source};

/// The harness of the one test that stands for a command whose output no parser knows.
pub const COMMAND_HARNESS: &str = "command";

/// A finished run.
#[non_exhaustive]
pub struct Execution {
    pub status: Status,
    pub started: Timestamp,
    pub duration: Duration,
    /// Both streams, as they were printed.
    pub output: String,
    pub reading: Reading,
    /// Why it failed, hung or stopped with no test to blame.
    pub crash: Option<String>,
    /// That the runner rejected what was added to its command, and so ran nothing. Such a run has crashed too, but says
    /// nothing of the suite: do not store it. Planning it again gives this refusal.
    pub rejected: Option<Unsupported>,
    /// A plugin failed on the output. Such a run has crashed too.
    pub fault: Option<Fault>,
    /// Whether any parser knew the output. If not, `reading` has one test of [`COMMAND_HARNESS`] for the whole command.
    pub recognized: bool,
    /// Whether it ended in order without running any test. Such a run has crashed too.
    pub empty: bool,
    pub subset: bool,
    /// Whether it ran one task of a command that has many.
    pub(crate) is_one_task: bool,
    /// Whether its tests were picked out from among the neighbours that could affect them.
    pub alone: bool,
    /// The same for commands that differ only in how they report.
    pub command_key: String,
    pub warnings: Vec<String>,
    /// What kept its results from being read whole.
    pub(super) unread: Option<String>,
}

impl Execution {
    /// Itself, unless it was [rejected](Self::rejected).
    pub fn accepted(self) -> Result<Self, Unsupported> {
        self.rejected.clone().map_or(Ok(self), Err)
    }

    pub fn is_green(&self) -> bool {
        self.crash.is_none() && self.reading.failed().next().is_none()
    }

    /// Whether it exited 0 and every pass that it printed may have come from a cache. Such a run has crashed too.
    pub fn is_replay(&self) -> bool {
        self.status.is_success() && evidence::is_replay(&self.reading.sections)
    }

    /// The last lines of the output, without colour or secrets.
    pub fn tail(&self, lines: usize) -> String {
        const BYTES: usize = 16 << 10;
        let plain = redact::tail(&self.output, BYTES, log::plain);
        let mut last: Vec<&str> = plain.trim_end().lines().rev().take(lines).collect();
        last.reverse();
        last.join("\n")
    }
}

impl Suite<'_> {
    pub fn execute(&self, plan: &Plan) -> Result<Execution> {
        self.execute_watched(plan, &mut |_| {})
    }

    /// As [`execute`](Self::execute), calling `watch` with the id of the process group about every 10 ms.
    pub fn execute_watched(&self, plan: &Plan, watch: &mut dyn FnMut(u32)) -> Result<Execution> {
        let (stamps, started) = (Stamps::before(&self.spec.dir, &self.spec.reports)?, Timestamp::now());
        let process::Supervised { finished, ended_because, warnings } =
            process::supervise(&plan.launch, watch, &|output| self.has_reported_failure(plan, output))?;
        let process::Finished { status, output, dropped, duration } = finished;
        let mut execution = Execution {
            status,
            started,
            duration,
            output: source::decode(output),
            reading: Reading::default(),
            crash: None,
            rejected: None,
            fault: None,
            recognized: true,
            empty: false,
            subset: plan.subset,
            is_one_task: self.task.is_some(),
            alone: plan.alone,
            unread: None,
            command_key: self.command_key.clone(),
            warnings: Vec::from_iter(
                (dropped > 0).then(|| format!("{dropped} bytes from the middle of the output were not read")),
            ),
        };
        let (mut reports, stale) = stamps.fresh(&self.spec.dir, &self.spec.reports)?;
        reports.extend(plan.out.iter().flat_map(|folder| files::find(folder, "**")).flatten());
        if stale > 0 && !reports.is_empty() && !execution.is_one_task {
            execution.warnings.push(format!("{stale} of the report files are from an earlier run, and were left out"));
        }
        let expects_report = plan.out.is_some() || !self.spec.reports.is_empty();
        let no_report = (expects_report && reports.is_empty()).then(|| match stale {
            0 => "it wrote no report".to_owned(),
            _ => "its report is stale: the run did not rewrite it".to_owned(),
        });
        match self.read(plan, &reports, &mut execution) {
            Ok(unreadable) => {
                if reports.is_empty() {
                    self.drop_quoted_runs(plan, &mut execution.reading.sections);
                }
                // A plugin may keep a run of a few tests from overwriting the report of the whole suite.
                let is_part = plan.subset || execution.is_one_task;
                let no_report = no_report.filter(|_| !is_part || !execution.reading.has_results());
                execution.unread = execution.unread.take().or(no_report).or(unreadable);
                self.find_crash(plan, &mut execution, expects_report)?;
            }
            Err(fault) => (execution.crash, execution.fault) = (Some(fault.to_string()), Some(fault)),
        }
        execution.crash = ended_because.clone().or(execution.crash);
        execution.unread = ended_because.or(execution.unread);
        // A replay can restore reports and print no test at all, so its mark goes on whatever was read.
        let Reading { log, sections, .. } = &mut execution.reading;
        log.iter().try_for_each(|log| self.reader.mark_replay(&log.text, sections))?;
        super::written_snapshots::mark(
            sections,
            &self.spec.dir,
            SystemTime::UNIX_EPOCH + started.as_duration().unsigned_abs(),
        );
        if execution.is_replay() {
            execution.crash = Some("its results came from a cache. Switch that off, so that the tests run".into());
        }
        execution.warnings.extend(warnings.into_iter().chain(execution.reading.warnings().map(str::to_owned)));
        self.unless_rejected(plan, execution, watch)
    }

    /// Whether the harness has summed up, and the studied test is among its failures.
    fn has_reported_failure(&self, plan: &Plan, output: &[u8]) -> bool {
        let Some(studied) = self.studied.get() else { return false };
        let hints = Hints { dir: Some(plan.steering.dir.to_string_lossy().into_owned()), ..Hints::default() };
        self.reader.read_log(source::decode(output.into()), &hints).is_ok_and(|reading| {
            let test = pick_test(studied, reading.tests().map(|(_, test)| &test.id)).ok().flatten();
            reading.ending() == Ending::Finished && reading.failed().any(|failed| Some(&failed.id) == test)
        })
    }

    fn find_crash(&self, plan: &Plan, execution: &mut Execution, expects_report: bool) -> Result<()> {
        let Execution { status, ref reading, .. } = *execution;
        if reading.sections.is_empty() && matches!(status, Status::Exited(126 | 127)) {
            bail!(
                "cannot run `{}`: {}\nCheck its spelling, and that it is installed and on PATH",
                self.spec.command,
                execution.tail(3)
            );
        }
        let known = !self.recognized.is_empty() || self.seen.get().is_some() || expects_report;
        reading.sections.iter().take(1).for_each(|section| self.assume_harness(&section.harness));
        if reading.sections.is_empty() && !known && matches!(status, Status::Exited(_)) {
            execution.recognized = false;
            execution.reading.sections.push(self.whole_command(execution));
            return Ok(());
        }
        let facts = self.facts(execution, plan.failure_exit())?;
        (execution.empty, execution.crash) = (facts.is_empty(), facts.crash());
        Ok(())
    }

    fn whole_command(&self, execution: &Execution) -> Section {
        let attempt = match execution.reading.log.as_ref().filter(|_| !execution.status.is_success()).map(log::excerpt)
        {
            Some(lines) if lines.trim().is_empty() => {
                Attempt::new(Outcome::Failed, &format!("it {}", execution.status))
            }
            Some(lines) => Attempt::new(Outcome::Failed, &lines),
            None => Outcome::Passed.into(),
        };
        let test = Test::new(&*redact::secrets(self.spec.command.as_str()), attempt);
        Section { harness: COMMAND_HARNESS.into(), parsed: Parsed::new(vec![test], Ending::Finished) }
    }
}
