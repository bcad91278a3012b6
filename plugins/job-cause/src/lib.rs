//! Names why a job failed when no test did. It reads from the end, and in doubt blames the code, not the infrastructure.

mod line;
mod rules;
#[cfg(test)]
mod tests;

use flakehost_plugin::{Cause, Failure, Hook, Info, Plugin, Subject, text};
use line::{Line, Sign};
use rules::{Rule, Weight};

/// The bytes at the end of a log that are read.
const WINDOW: usize = 512 << 10;
/// How many lines may follow a fault of the infrastructure, not counting stack frames, if it is what ended the job.
const REACH: usize = 200;
/// The same for a full disk or memory, after which a parallel build goes on for a while.
const LONG_REACH: usize = 2000;
/// How many lines apart two messages about one event can be.
const NEAR: usize = 30;
const EVIDENCE_LIMIT: usize = 500;

/// The classifier of failed jobs.
#[derive(Default)]
pub struct JobCause;

flakehost_plugin::register!(JobCause);

impl Plugin for JobCause {
    fn info(&self) -> Info {
        Info::new("job-cause", env!("CARGO_PKG_VERSION"))
            .about("Why a job failed when no test did")
            .hooks([Hook::Classify])
    }

    fn classify(&self, failure: &Failure) -> Option<Cause> {
        if failure.subject != Subject::Job {
            return None;
        }
        let tail = &failure.text[failure.text.ceil_char_boundary(failure.text.len().saturating_sub(WINDOW))..];
        let annotations = failure.annotations.iter().filter(|annotation| !tail.contains(annotation.as_str()));
        let lines = tail.lines().chain(annotations.flat_map(|annotation| annotation.lines())).rev();
        let lines = read(lines);

        // What follows the last success is what failed.
        let last_part = &lines[..lines.iter().position(is_success).unwrap_or(lines.len())];
        let ends_badly = last_part.iter().take(NEAR).any(Line::shows_failure)
            || last_part.iter().take(3).any(|line| line.rule.is_some());
        if !ends_badly && failure.annotations.is_empty() {
            return None;
        }
        let cause = match decide(&lines, last_part.len()) {
            Some((at, rule)) => Cause::new(category(&lines, at, rule), lines[at].text, confidence(rule.weight)),
            None => match failed_checker(last_part) {
                Some(command) => Cause::new("build", command, confidence(Weight::Hint)),
                None => Cause::new(
                    "unknown",
                    last_error(last_part).or(failure.annotations.last().map(String::as_str))?,
                    0.0,
                ),
            },
        };
        Some(
            Cause::new(&cause.category, text::cut(&cause.evidence, EVIDENCE_LIMIT), cause.confidence)
                .hint(rules::hint(&cause.category)),
        )
    }
}

/// The lines that can be evidence, from lines in reverse order.
fn read<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<Line<'a>> {
    let is_wanted = |line: &Line| !line.has(Sign::Quote) || line.has(Sign::Success) || line.is_command();
    let mut lines: Vec<Line> = lines.filter(|line| !line.trim().is_empty()).map(Line::read).filter(is_wanted).collect();
    // rustc and its imitators put the place of an error on the next line.
    for at in 1..lines.len() {
        if lines[at].text.starts_with("error") && lines[at - 1].text.starts_with("--> ") {
            lines[at].rule = line::diagnostic();
        }
    }
    lines
}

/// The last command or exit, if it is of a tool that only checks the source: whatever that printed, the source is at fault.
fn failed_checker<'a>(lines: &[Line<'a>]) -> Option<&'a str> {
    let since = lines.iter().position(Line::is_command).map_or(lines.len(), |at| at + 1);
    let nested = lines[since..].iter().take_while(|line| line.is_command());
    lines[..since].iter().chain(nested).find(|line| line.runs_checker()).map(|line| line.text)
}

fn is_success(line: &Line) -> bool {
    line.has(Sign::Success) && !line.shows_failure() && line.rule.is_none()
}

/// The deciding line, counted from the end, and its rule. Lines from `recovered` on came before a success.
fn decide(lines: &[Line], recovered: usize) -> Option<(usize, &'static Rule)> {
    let hits = || lines.iter().enumerate().filter_map(|(at, line)| Some((at, line.rule?)));
    let last = |weight| hits().find(|(_, rule)| rule.weight == weight);
    let (ended, diagnostic) = (last(Weight::Ended).filter(|(at, _)| *at < LONG_REACH), last(Weight::Diagnostic));
    if let Some(diagnostic) = diagnostic.filter(|(at, _)| ended.is_none_or(|(end, _)| *at < end + REACH)) {
        // The first of a run of errors says more than their count does.
        return hits().rfind(|(at, rule)| rule.weight == Weight::Diagnostic && *at < diagnostic.0 + NEAR);
    }
    if ended.is_some() {
        return ended;
    }
    let bug = lines.iter().position(|line| line.has(Sign::Bug)).unwrap_or(usize::MAX);
    let in_reach = |(at, rule): &(usize, &Rule)| match rule.weight {
        Weight::Exhausted => *at < LONG_REACH.min(recovered),
        Weight::Service | Weight::Connection | Weight::Hint => *at < REACH.min(recovered).min(bug),
        _ => false,
    };
    let fault = hits().filter(in_reach).min_by_key(|(at, rule)| (std::cmp::Reverse(rule.weight), *at));
    let build = last(Weight::Missing).or(last(Weight::BuildFailed)).filter(|(at, _)| *at < LONG_REACH);
    match build {
        Some(build) if !hits().filter(in_reach).any(|fault| explains(lines, fault, build)) => Some(build),
        _ => fault,
    }
}

/// Whether a fault is why a build failed, and no coincidence: it comes just before, or within the same message.
fn explains(lines: &[Line], (at, fault): (usize, &Rule), (built_at, build): (usize, &Rule)) -> bool {
    match category(lines, at, fault) {
        _ if fault.weight == Weight::Exhausted => at + NEAR > built_at,
        "package-registry" | "rate-limited" => at.abs_diff(built_at) < NEAR,
        // Only a registry that cannot be reached makes a package seem to be missing.
        _ if build.weight == Weight::Missing => false,
        _ if fault.weight == Weight::Hint => at.abs_diff(built_at) < NEAR,
        _ => (built_at..built_at + NEAR).contains(&at),
    }
}

/// A failed connection belongs to whom its line names, or else the lines beside it.
fn category(lines: &[Line], at: usize, rule: &Rule) -> &'static str {
    match (rule.weight, rule.category) {
        (Weight::Connection, _) => {
            let beside = &lines[at.saturating_sub(3)..lines.len().min(at + 4)];
            let named = || {
                beside
                    .iter()
                    .filter(|line| line.rule.map_or(line.shows_failure(), |rule| rule.category != "build"))
                    .find_map(Line::peer)
            };
            // A resolver's own address is a local one.
            let is_lookup = lines[at].text.contains(":53");
            lines[at]
                .peer()
                .or_else(named)
                .filter(|peer| !(is_lookup && *peer == "service-startup"))
                .unwrap_or(rule.category)
        }
        (_, "rate-limited") if lines[at].peer() == Some("ai-provider") => "ai-provider",
        _ => rule.category,
    }
}

fn confidence(weight: Weight) -> f64 {
    match weight {
        Weight::Ended | Weight::Diagnostic => 0.95,
        Weight::Exhausted | Weight::Missing => 0.9,
        Weight::Service | Weight::Connection | Weight::BuildFailed => 0.8,
        Weight::Hint => 0.5,
    }
}

/// The last line with a reason in it, or else the last exit code.
fn last_error<'a>(lines: &[Line<'a>]) -> Option<&'a str> {
    let reason = lines.iter().take(REACH).find(|line| line.shows_failure() && !line.has(Sign::Exit));
    reason.or_else(|| lines.iter().find(|line| line.shows_failure())).or(lines.first()).map(|line| line.text)
}
