//! The steps and verdicts of GitLab, Travis, Jenkins and Buildkite logs.

use std::ops::Range;

use memchr::memmem;

use super::lines::Mark;
use super::steps::{Outline, Verdict, contains, line_at, lines};

const SECTIONS: [&str; 4] = ["section_start:", "section_end:", "travis_fold:", "travis_time:"];
/// GitLab's sections that run however the script ended.
const GITLAB_CLEAN_UP: [&str; 5] =
    ["after_script", "archive_cache", "upload_artifacts_on_failure", "cleanup_file_variables", "cleanup"];
const GITLAB_WORK: [&str; 8] = [
    "prepare_executor",
    "prepare_script",
    "get_sources",
    "restore_cache",
    "download_artifacts",
    "step_script",
    "build_script",
    "upload_artifacts_on_success",
];
/// How the line that gives a job's result starts, and whether it means success.
const VERDICTS: [(&str, bool); 12] = [
    ("Job succeeded", true),
    ("ERROR: Job failed", false),
    ("Done. Your build exited with 0.", true),
    ("Done. Your build exited with ", false),
    ("Your build has been stopped.", false),
    ("The build has been terminated", false),
    ("Finished: SUCCESS", true),
    ("Finished: FAILURE", false),
    ("Finished: UNSTABLE", false),
    ("Finished: ABORTED", false),
    ("🚨 Error: The command exited with status", false),
    ("user command error: ", false),
];

/// Whether one of these services may have written this line.
pub fn is_mark(line: &[u8]) -> bool {
    match line.first() {
        Some(b's' | b't') => SECTIONS.iter().any(|start| line.starts_with(start.as_bytes())),
        Some(b'[') => line.starts_with(b"[Pipeline] "),
        _ => false,
    }
}

/// Where a marker such as `section_start:1767323045:step_script` starts. Output with no line end may come before it.
pub fn section(line: &[u8]) -> Option<usize> {
    let ends = memchr::memchr_iter(b':', line);
    ends.filter_map(|colon| {
        SECTIONS.iter().find(|name| line[..=colon].ends_with(name.as_bytes())).map(|name| colon + 1 - name.len())
    })
    .next()
}

/// The outline of any log. With no service's marks, it is one step.
pub fn outline(text: &[u8], marks: &[Mark]) -> Outline {
    let mut outline = Outline::default();
    let mut sections = Vec::new();
    for mark in marks {
        let Mark::Line(line) = mark else { continue };
        match section(&text[line.clone()]) {
            Some(at) => {
                sections.push(line.start + at..line.end - 1);
                outline.cuts.push(line.start + at..line.end - usize::from(at > 0));
            }
            None if is_mark(&text[line.clone()]) => outline.cuts.push(line.clone()),
            None => {}
        }
    }
    let last_lines = lines(&text[text.len().saturating_sub(8 << 10)..]).rev().filter(|line| !line.is_empty());
    let verdict =
        |line: &[u8]| VERDICTS.iter().find(|(start, _)| line.starts_with(start.as_bytes())).map(|found| found.1);
    if let Some((line, succeeded)) = last_lines.take(4).find_map(|line| Some((line, verdict(line)?))) {
        outline.succeeded = Some(succeeded);
        if !succeeded {
            outline.annotate(line);
        }
    }
    match sections.first().map(|first| text[first.start]) {
        Some(b's') if outline.succeeded.is_some() => gitlab(text, &sections, &mut outline),
        Some(b't') => travis(text, &sections, &mut outline),
        _ => outline.step_to(text.len(), Verdict::Failed),
    }
    outline
}

/// A job stops at the first section that fails, so only the last one before the clean-up can have failed.
fn gitlab(text: &[u8], sections: &[Range<usize>], outline: &mut Outline) {
    let mut verdict = Verdict::Passed;
    for section in sections {
        let Some(start) = text[section.clone()].strip_prefix(b"section_start:") else { continue };
        let name = start.split(|byte| b":[".contains(byte)).nth(1).unwrap_or_default();
        let next = match name {
            name if GITLAB_CLEAN_UP.iter().any(|known| name.starts_with(known.as_bytes())) => Verdict::Noise,
            name if GITLAB_WORK.iter().any(|known| name == known.as_bytes()) => Verdict::Passed,
            _ => continue,
        };
        outline.step_to(line_at(text, section.start).end, std::mem::replace(&mut verdict, next));
    }
    outline.step_to(text.len(), verdict);
    let last = outline.steps.iter_mut().rfind(|step| step.verdict == Verdict::Passed);
    if let Some(step) = last.filter(|_| outline.succeeded == Some(false)) {
        step.verdict = Verdict::Failed;
    }
}

/// Travis follows each command of the script with `The command "…" exited with 1.`, and times every command.
fn travis(text: &[u8], sections: &[Range<usize>], outline: &mut Outline) {
    let mut starts =
        sections.iter().filter(|section| text[section.start..].starts_with(b"travis_time:start")).peekable();
    for at in memmem::find_iter(text, " exited with ") {
        let (before, code) = (&text[..at], &text[at + " exited with ".len()..]);
        if at < outline.end() || !(before.ends_with(b"\"") || before.ends_with(b"\" failed and")) {
            continue;
        }
        let line = line_at(text, at);
        if let Some(start) = std::iter::from_fn(|| starts.next_if(|start| start.start < at)).last() {
            outline.step_to(line_at(text, start.start).end.min(line.start), Verdict::Passed);
        }
        outline.step_to(line.end, if code.starts_with(b"0") { Verdict::Passed } else { Verdict::Failed });
    }
    let explained = outline.succeeded == Some(true) || outline.steps.iter().any(|step| step.verdict == Verdict::Failed);
    let terminated = contains(&text[outline.end()..], "has been terminated");
    outline.step_to(text.len(), if explained && !terminated { Verdict::Passed } else { Verdict::Failed });
}
