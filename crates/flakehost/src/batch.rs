//! Shows the progress of a batch of runs.

use flakehost_host::command::CommandLine;
use flakehost_host::session::Session;
use flakehost_host::suite::{Execution, Plan, RunRequest, Suite};
use flakehost_lab::batch::{self, Batch, Finished, Limits, Observer};
use flakehost_lab::shake::Shake;
use flakehost_report::words::{count, duration};

use crate::context::Context;
use crate::output;
use crate::progress::Progress;

/// The progress bar's resolution.
const STEPS: u64 = 1000;
const TAIL_LINES: usize = 20;

struct Display<'a> {
    suite: &'a Suite<'a>,
    runs: Option<u32>,
    verbose: bool,
    progress: Progress,
}

/// Runs a batch, with its progress on stderr.
pub fn run(
    context: &Context,
    suite: &Suite,
    session: &Session,
    ask: &RunRequest,
    shake: Option<&Shake>,
    limits: Limits,
) -> Batch {
    let progress = Progress::new(STEPS);
    progress.status(format_args!("running {}", suite.spec.command));
    let display = Display { suite, runs: limits.runs, verbose: context.globals.verbose, progress };
    let batch = batch::run(suite, session, ask, shake, limits, &display);
    drop(display);
    shake.into_iter().flat_map(Shake::finish).for_each(output::note);
    batch
}

impl Observer for Display<'_> {
    fn starting(&self, plan: &Plan) {
        if self.verbose {
            self.progress.aside(|| {
                output::note(format_args!("$ {}", output::spelled(CommandLine::words(&plan.launch.argv).as_str())))
            });
        }
    }

    fn finished(&self, finished: &Finished) {
        let Finished { number, run, execution, summary, share, time_left, .. } = finished;
        let of = self.runs.map(|runs| format!("/{runs}")).unwrap_or_default();
        let result = match execution.reading.failed().count() {
            _ if execution.crash.is_some() => "crashed".to_owned(),
            0 => "passed".to_owned(),
            failed => format!("{} failed", count(failed, "test")),
        };
        let under = run.condition.as_ref().map(|condition| format!(" ({condition})")).unwrap_or_default();
        let left = time_left.map(|left| format!(", {} left", duration(left))).unwrap_or_default();
        let (green, flaky) = (summary.green_runs, summary.flaky);
        self.progress.step(
            (share * STEPS as f64) as u64,
            format_args!("run {number}{of}{under}: {result}; so far {green} green, {flaky} flaky{left}"),
        );
        finished.new_warnings.iter().for_each(|warning| self.progress.aside(|| output::warn(warning)));
        if finished.first_unrecognized {
            self.progress.aside(|| output::warn(unrecognized(self.suite)));
        }
        if let Some(crash) = finished.fatal_crash {
            self.progress.aside(|| show_crash(&format!("run {number}"), crash, execution));
            self.progress.aside(|| output::note("Stopping there; --keep-going goes on after a crash."));
        }
    }
}

/// Says why a run crashed, with the end of its output.
pub fn show_crash(run: &str, crash: &str, execution: &Execution) {
    let tail: String = execution.tail(TAIL_LINES).lines().map(|line| format!("\n  | {line}")).collect();
    let ending = if tail.is_empty() { "It printed nothing." } else { "Its output ends:" };
    output::warn(format_args!("{run} crashed: {crash}. {ending}{tail}"));
}

/// What was tried on output that no parser knows, and what the user can do.
pub fn unrecognized(suite: &Suite) -> String {
    format!(
        "no parser recognised the output, so the whole command counts as one test.\n\
         Tried: {}.\n\
         To see each test, have the runner write JUnit XML to {{out}} or to --report, name a parser with --parser, \
         or add a [[parser]] to .flake.toml.",
        suite.reader.tried().join(", ")
    )
}
