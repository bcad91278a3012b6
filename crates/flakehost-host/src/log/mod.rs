//! Cleans a log once, for every parser, and finds its failed steps.
//!
//! All of it happens inside the buffer that the text was read into: fresh memory costs more than the cleaning does.

mod actions;
mod escapes;
mod excerpt;
mod lines;
mod services;
mod stamps;
mod steps;
mod streams;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use excerpt::excerpt;
use lines::{Cleaned, Origin};
use stamps::Stamp;
use steps::{Outline, Verdict};

use crate::source::LongLog;

/// A cleaned log.
#[derive(Debug, Clone, Default)]
pub struct Log {
    /// What parsers read: the output of the job's steps, without their echoed scripts or the clean-up after them.
    pub text: String,
    /// The failed steps' output within `text`, in order; all of it when the steps are unknown.
    pub failed: Vec<Range<usize>>,
    /// Whether the job succeeded, when the log itself says.
    pub succeeded: Option<bool>,
    /// Whether the failed step ran no tests, and only reports that those of an earlier step failed.
    pub deferred: bool,
    /// The first line of the first failed step's script.
    pub command: Option<String>,
    /// The errors that the CI service reported for the failed steps.
    pub annotations: Vec<String>,
    /// The first timestamp.
    pub started: Option<jiff::Timestamp>,
}

/// Cleans a log from any CI service, or from none.
pub fn clean(raw: String) -> Log {
    let stamp = Stamp::of(&raw);
    let started = stamp.and_then(|stamp| stamp.first_time(&raw));
    Log { started, ..find_steps(lines::clean(raw, Origin::Saved(stamp))) }
}

/// The same for a log that is still on disk.
pub(crate) fn clean_long(long: &mut LongLog) -> std::io::Result<Log> {
    let stamp = Stamp::of(&long.ends);
    let started = stamp.and_then(|stamp| stamp.first_time(&long.ends));
    Ok(Log { started, ..find_steps(lines::clean_long(long, stamp)?) })
}

fn find_steps(Cleaned { bytes, marks }: Cleaned) -> Log {
    let outline = actions::outline(&bytes, &marks).unwrap_or_else(|| services::outline(&bytes, &marks));
    assemble(bytes, outline)
}

/// Cleans the output of a command that flakehost started. CI markers in it were printed by a test, so they stay.
pub fn local(raw: String) -> Log {
    let bytes = lines::clean(raw, Origin::Local).bytes;
    let outline = Outline::one_step(bytes.len());
    assemble(bytes, outline)
}

/// Removes only escapes, byte order marks and carriage returns.
pub fn plain(raw: String) -> String {
    crate::source::decode(lines::clean(raw, Origin::Local).bytes)
}

/// Removes the CI service's own lines, and separates the interleaved streams of each step.
fn assemble(mut bytes: Vec<u8>, outline: Outline) -> Log {
    let Outline { steps, cuts, succeeded, deferred, command, annotations } = outline;
    let stride = streams::stride(bytes.len());
    let mut cuts = cuts.into_iter().peekable();
    let (mut failed, mut end) = (Vec::new(), 0);
    for step in steps.into_iter().filter(|step| step.verdict != Verdict::Noise) {
        let (start, mut from) = (end, step.range.start);
        while from < step.range.end {
            let cut = cuts.next_if(|cut| cut.start < step.range.end).unwrap_or(step.range.end..step.range.end);
            if from < cut.start {
                if from != end {
                    bytes.copy_within(from..cut.start, end);
                }
                end += cut.start - from;
            }
            from = from.max(cut.end);
        }
        end = start + streams::untangle(&mut bytes[start..end], stride);
        if step.verdict == Verdict::Failed {
            failed.push(start..end);
        }
    }
    bytes.truncate(end);
    let text = String::from_utf8(bytes).expect("only whole characters were removed");
    Log { text, failed, succeeded, deferred, command, annotations, started: None }
}

/// The start and the end of a text: enough to detect its timestamps and escapes.
fn sample(text: &str, bytes: usize) -> [&str; 2] {
    let (head, rest) = text.split_at(text.floor_char_boundary(bytes));
    [head, &rest[rest.ceil_char_boundary(rest.len().saturating_sub(bytes))..]]
}
