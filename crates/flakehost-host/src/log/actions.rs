//! The steps of a GitHub Actions or Azure Pipelines log, whose runners share the `##[command]` notation.

use std::ops::Range;

use super::lines::Mark;
use super::steps::{Outline, Verdict, contains, line_at, lines};

const EXIT_CODE: &[u8] = b"Process completed with exit code";
const NEW_JOB: &[u8] = b"Current runner version: ";
const CLEAN_UP: [&[u8]; 4] = [
    b"Post job cleanup.",
    b"Cleaning up orphan processes",
    b"Stop and remove container: ",
    b"Print service container logs: ",
];
/// Errors with which the runner ends a script. Any other error in a script's output is only an annotation.
const FATAL: [&str; 8] = [
    "Process completed with exit code",
    "was canceled",
    "has timed out",
    "shutdown signal",
    "lost communication",
    "exceeded the maximum execution time",
    "An error occurred trying to start process",
    "Unable to process file command",
];

/// What a step prints when it only reports that an earlier step's tests failed.
const TESTS_FAILED: [&str; 5] = ["tests failed", "test failed", "failed test", "test failures", "failing test"];

/// Whether the runner may have written this line.
pub fn is_mark(line: &[u8]) -> bool {
    match line.first() {
        Some(b'#') => line.starts_with(b"##["),
        Some(b'[') => line.starts_with(b"[command]"),
        Some(b'C' | b'P' | b'S') => line.starts_with(NEW_JOB) || CLEAN_UP.iter().any(|start| line.starts_with(start)),
        _ => false,
    }
}

/// Whether this line starts a message that may run over several.
pub fn is_annotation(line: &[u8]) -> bool {
    matches!(command(line), Some((b"error" | b"warning" | b"notice" | b"debug", _)))
}

/// The name and text of `##[name]text`.
fn command(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let rest = line.strip_prefix(b"##[")?;
    let close = memchr::memchr(b']', rest)?;
    Some((rest[..close].split(|byte| *byte == b' ').next()?, &rest[close + 1..]))
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    Script,
    /// An action, the job's set-up, or a step whose start is cut off.
    #[default]
    Other,
    CleanUp,
}

#[derive(Default)]
struct Reader<'a> {
    text: &'a [u8],
    outline: Outline,
    kind: Kind,
    /// The open step's echoed script.
    script: Range<usize>,
    errors: Vec<&'a [u8]>,
    /// The job's name, where `gh` prints it.
    job: &'a [u8],
    job_failed: bool,
    /// Whether the job got as far as its clean-up.
    job_finished: bool,
    any_failed: bool,
    any_unfinished: bool,
}

/// The outline, if the log is from one of these runners.
pub fn outline(text: &[u8], marks: &[Mark]) -> Option<Outline> {
    let is_theirs = |mark: &Mark| match mark {
        Mark::Line(line) => command(&text[line.clone()]).is_some() || text[line.clone()].starts_with(CLEAN_UP[0]),
        Mark::Columns(..) => true,
    };
    if !marks.iter().any(is_theirs) {
        return None;
    }
    let mut reader = Reader { text, ..Reader::default() };
    let mut columns: &[u8] = &[];
    for (index, mark) in marks.iter().enumerate() {
        match mark {
            Mark::Line(line) => reader.line(line.clone(), marks.get(index + 1)),
            Mark::Columns(at, names) if names != columns => {
                columns = names;
                reader.columns(*at, names);
            }
            Mark::Columns(..) => {}
        }
    }
    reader.end_job(text.len());
    let succeeded = if reader.any_failed { Some(false) } else { (!reader.any_unfinished).then_some(true) };
    Some(Outline { succeeded, ..reader.outline })
}

impl<'a> Reader<'a> {
    fn columns(&mut self, at: usize, names: &'a [u8]) {
        let job = names.split(|byte| *byte == b'\t').next().unwrap_or_default();
        if std::mem::replace(&mut self.job, job) != job {
            self.end_job(at);
        }
        let is_clean_up = self.kind == Kind::CleanUp && self.job_finished || names.ends_with(b"\tComplete job\t");
        self.job_finished |= is_clean_up;
        self.start(at, if is_clean_up { Kind::CleanUp } else { Kind::Other });
    }

    fn line(&mut self, range: Range<usize>, next: Option<&Mark>) {
        let line = &self.text[range.clone()];
        let Some((name, message)) = command(line) else {
            if line.starts_with(NEW_JOB) {
                self.end_job(range.start);
            } else if CLEAN_UP.iter().any(|start| line.starts_with(start)) {
                self.start(range.start, Kind::CleanUp);
                self.job_finished = true;
            } else if line.starts_with(b"[command]") {
                self.outline.cuts.push(range);
            }
            return;
        };
        let notation = range.start..range.end - message.len();
        let is_one_line = line_at(self.text, range.start) == range;
        let cut = match name {
            b"group" => match self.header(message, range.end, next) {
                Some((kind, end)) => {
                    self.start(range.start, kind);
                    self.script = range.start..end;
                    range.start..end
                }
                None => notation,
            },
            b"section" => self.section(message, range),
            b"error" => {
                self.errors.push(message);
                if message.starts_with(EXIT_CODE) {
                    self.start(range.end, Kind::CleanUp);
                }
                // A reporter's annotation repeats a failure that it has already printed.
                if is_one_line { notation } else { range }
            }
            b"warning" if is_one_line => return,
            _ => range,
        };
        self.outline.cuts.push(cut);
    }

    /// The kind of step that a group opens, and where its echoed script ends. Tests print `Run` groups of their own.
    fn header(&self, title: &[u8], start: usize, next: Option<&Mark>) -> Option<(Kind, usize)> {
        let title = title.strip_prefix(b"Run ")?.trim_ascii();
        let Some(Mark::Line(close)) = next else { return None };
        if !self.text[close.clone()].starts_with(b"##[endgroup]") {
            return None;
        }
        let body = &self.text[start..close.start];
        let first = lines(body).next()?.trim_ascii();
        if first == title || contains(body, "\nshell: ") || first.starts_with(b"shell: ") {
            return Some((Kind::Script, close.start));
        }
        (body.is_empty() || matches!(first, b"with:" | b"env:")).then_some((Kind::Other, close.start))
    }

    /// Follows Azure's `Starting: NAME`, and returns the line with the banner and script that come after it.
    fn section(&mut self, title: &[u8], line: Range<usize>) -> Range<usize> {
        let Some(name) = title.strip_prefix(b"Starting: ") else { return line };
        let is_clean_up = name.starts_with(b"Finalize Job") || name.starts_with(b"Post-job");
        self.job_finished |= is_clean_up;
        self.start(line.start, if is_clean_up { Kind::CleanUp } else { Kind::Other });
        let after = &self.text[line.end..self.text.len().min(line.end + (16 << 10))];
        let own = &after[..memchr::memmem::find(after, b"##[").unwrap_or(after.len())];
        let output = memchr::memmem::find(own, b"= Starting Command Output =");
        line.start..output.map_or(line.end, |at| line_at(self.text, line.end + at).end)
    }

    /// Ends the open step, and opens one of this kind.
    fn start(&mut self, at: usize, kind: Kind) {
        let errors = std::mem::take(&mut self.errors);
        let is_fatal = |error: &&[u8]| FATAL.iter().any(|words| contains(error, words));
        let verdict = match std::mem::replace(&mut self.kind, kind) {
            // A lost runner is reported during the clean-up, but is the cause of the earlier failure.
            Kind::CleanUp
                if errors.iter().any(is_fatal) && !errors.iter().any(|error| error.starts_with(EXIT_CODE)) =>
            {
                Verdict::Failed
            }
            Kind::CleanUp if !self.job_finished && errors.iter().any(is_fatal) => Verdict::Failed,
            Kind::CleanUp if errors.is_empty() || self.job_failed => Verdict::Noise,
            Kind::Script if !errors.iter().any(is_fatal) => Verdict::Passed,
            _ if errors.is_empty() => Verdict::Passed,
            _ => Verdict::Failed,
        };
        if verdict == Verdict::Failed {
            self.job_failed = true;
            let command =
                lines(&self.text[self.script.clone()]).next().and_then(|title| title.strip_prefix(b"##[group]Run "));
            self.outline.command =
                self.outline.command.take().or(command.map(|command| String::from_utf8_lossy(command).into()));
            self.outline.deferred |= self.only_reports_earlier_failure(at);
            errors.iter().for_each(|error| self.outline.annotate(error));
        }
        self.outline.step_to(at, verdict);
        self.script = at..at;
    }

    /// Whether the step that ends here is a silent `exit 1`, or ends by saying that tests failed.
    fn only_reports_earlier_failure(&self, end: usize) -> bool {
        let output = &self.text[self.script.end.max(end.saturating_sub(500)).min(end)..end];
        let is_silent =
            lines(output).all(|line| line.is_empty() || line.starts_with(b"##[endgroup]") || contains(line, FATAL[0]));
        let output = output.to_ascii_lowercase();
        (is_silent && contains(&self.text[self.script.clone()], "exit "))
            || TESTS_FAILED.iter().any(|words| contains(&output, words))
    }

    fn end_job(&mut self, at: usize) {
        let errors = self.errors.clone();
        let is_open = at > self.outline.end();
        self.start(at, Kind::Other);
        if is_open && !self.job_failed && !self.job_finished {
            // The log stops inside this step, so nothing says that it passed.
            self.any_unfinished = true;
            errors.iter().for_each(|error| self.outline.annotate(error));
            self.outline.steps.last_mut().into_iter().for_each(|step| step.verdict = Verdict::Failed);
        }
        self.any_failed |= std::mem::take(&mut self.job_failed);
        self.job_finished = false;
    }
}
