//! Reads the steps of a script that prints a line such as `Browser step: log in` as each one starts.

#[cfg(test)]
mod tests;

use std::collections::HashMap;

use flakehost_plugin::{
    Attempt, Confidence, Ending, Hook, Info, Input, Outcome, Parsed, Plugin, Results, Role, Settings, patterns, text,
};

const PUNCTUATION: &str = " :()._/#>=-";

patterns! {
    /// `[1/4] `
    WORKER = r"^\[[0-9]+/[0-9]+\] ";
    /// ` (3.2s)`, ` 3.2s` or ` in 3 seconds`, after the name of a step that has passed.
    SECONDS = r"[ :,-]+(?:in )?[(\[]?[0-9]+(?:\.[0-9]+)? ?(?:ms|s|secs?|seconds?)[)\]]?$";
    /// `TimeoutError: waiting for #login`, `page.click: Error: gone`, `AssertionError [ERR_ASSERTION]: no`
    EXCEPTION = r"^(?:Uncaught |Exception in thread [^ ]+ |[A-Za-z.]+: )?(?:[A-Za-z0-9_$]+(?:\.|::))*[A-Za-z0-9_]*(?:Error|Exception)(?: \[[A-Za-z0-9_]+\])?(?::|$)|^[a-z][A-Za-z]*\.[A-Za-z]+: Timeout [0-9]+ms exceeded";
    /// `Process completed with exit code 1.`, and the like from other CI services.
    EXIT_CODE = r"^(?:Error: )?Process completed with exit code|^[A-Za-z.]+ exited with code '|^ERROR: Job failed: exit|The command exited with status|^Done\. Your build exited|^Finished: ";
}

/// The parser of announced steps. It does nothing until it is given a marker.
#[derive(Default)]
pub struct StepMarker {
    marker: Option<String>,
}

flakehost_plugin::register!(StepMarker);

/// A line with the marker.
struct Step<'a> {
    worker: &'a str,
    name: &'a str,
    /// Whether this is the step naming itself again, with its seconds.
    timed: bool,
    line: usize,
}

impl Plugin for StepMarker {
    fn info(&self) -> Info {
        Info::new("step-marker", env!("CARGO_PKG_VERSION"))
            .about("Steps that a script announces after a marker of your choice")
            .hooks([Hook::Parse])
            .role(Role::Fallback)
    }

    fn configure(&mut self, settings: &Settings) -> Result<(), String> {
        let is_allowed = |c: char| c.is_alphanumeric() || PUNCTUATION.contains(c);
        for (key, value) in settings {
            if key != "marker" {
                return Err(format!("it has no setting `{key}`, only `marker`"));
            }
            let marker = value.as_str().filter(|marker| !marker.trim().is_empty() && marker.chars().all(is_allowed));
            let rule = "`marker` must be text of letters, digits, spaces and : ( ) . _ / # > = - only, such as \"Browser step:\"";
            self.marker = Some(marker.ok_or(rule)?.into());
        }
        Ok(())
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(input.is_log() && self.marker.as_ref().is_some_and(|marker| input.text.contains(marker)))
    }

    fn parse(&self, input: &Input) -> Parsed {
        let Some(marker) = &self.marker else { return Parsed::default() };
        let lines: Vec<(&str, &str)> = input.text.lines().map(split_worker).collect();
        let steps: Vec<Step> = lines.iter().enumerate().filter_map(|(at, line)| step(marker, at, *line)).collect();
        let failure = failure(input, &lines, &steps);

        let last_lines: HashMap<&str, usize> = steps.iter().map(|step| (step.worker, step.line)).collect();
        let mut results = Results::default();
        for (index, step) in steps.iter().enumerate() {
            let went_on = last_lines[step.worker] > step.line;
            match &failure {
                Some((failed, message)) if *failed == index => {
                    _ = results.record(step.name, Attempt::new(Outcome::Failed, message))
                }
                // After its error a worker only tidies up.
                Some((failed, _)) if *failed < index && steps[*failed].worker == step.worker => {}
                _ if input.succeeded == Some(true) || step.timed || went_on => {
                    _ = results.record(step.name, Outcome::Passed)
                }
                _ => {}
            }
        }
        results.finish(match (failure, input.succeeded) {
            (Some(_), _) => Ending::StoppedEarly,
            (None, Some(true)) => Ending::Finished,
            (None, _) => Ending::CutOff,
        })
    }
}

fn split_worker(line: &str) -> (&str, &str) {
    let prefix = line.starts_with('[').then(|| WORKER.find(line)).flatten();
    line.split_at(prefix.map_or(0, |prefix| prefix.end()))
}

fn step<'a>(marker: &str, line: usize, (worker, text): (&'a str, &'a str)) -> Option<Step<'a>> {
    let named = text.split_once(marker)?.1.trim();
    let name = SECONDS.find(named).map_or(named, |seconds| &named[..seconds.start()]);
    (!name.is_empty()).then_some(Step { worker, name, timed: name != named, line })
}

/// The index of the step that failed, and its message.
fn failure(input: &Input, lines: &[(&str, &str)], steps: &[Step]) -> Option<(usize, String)> {
    if input.succeeded == Some(true) {
        return None;
    }
    let annotations = || input.annotations.iter().map(|annotation| annotation.trim());
    let is_reported =
        |line: &str| EXIT_CODE.is_match(line) || annotations().any(|annotation| annotation == line.trim());
    let first = steps.first()?.line;
    let reported = (first..lines.len()).find(|&at| is_reported(lines[at].1));
    let is_exception = |at: &usize| {
        steps.binary_search_by_key(at, |step| step.line).is_err() && EXCEPTION.is_match(lines[*at].1.trim())
    };
    let exception = (first..reported.map_or(lines.len(), |at| at + 1))
        .find(|at| is_exception(at) && !EXIT_CODE.is_match(lines[*at].1));
    let error = exception.or(reported);
    if error.is_none() && input.succeeded.is_none() && input.annotations.is_empty() {
        return None;
    }

    let before = &steps[..steps.partition_point(|step| error.is_none_or(|at| step.line < at))];
    let worker = exception.map(|at| lines[at].0).filter(|worker| !worker.is_empty());
    let index = before.iter().rposition(|step| worker.is_none_or(|worker| step.worker == worker))?;
    let annotation = annotations().find(|annotation| !EXIT_CODE.is_match(annotation));
    let message = annotation.or(exception.map(|at| lines[at].1.trim())).unwrap_or_default();
    Some((index, text::cut(message, text::MESSAGE_LIMIT).into()))
}
