//! The console of the default, verbose, summary and github-actions reporters.

use std::collections::{BTreeMap, HashMap, HashSet};

use flakehost_plugin::shared::js;
use flakehost_plugin::text::{self, count_before};
use flakehost_plugin::{Attempt, Ending, Input, Outcome, Parsed, Results, TestId, Totals};

use crate::{FILE_FAILED, failure, file_failure, id};

pub const NO_TESTS: &str = "No tests found, exiting with code 1";

pub fn detect(log: &str) -> bool {
    let names_script = |line| header(line).is_some_and(js::is_script);
    text::lines_with(log, "Test Suites: ").any(is_summary)
        || text::lines_with(log, NO_TESTS).any(|line| line == NO_TESTS)
        || ["PASS ", "FAIL "].iter().any(|status| text::lines_with(log, status).any(names_script))
}

fn is_summary(line: &str) -> bool {
    line.starts_with("Test Suites: ") && line.trim_end().ends_with(" total")
}

/// The file in ` FAIL  web app src/cart.test.js (5.2 s, 40 MB heap size)`.
fn header(line: &str) -> Option<&str> {
    let line = line.strip_prefix("::group::").or_else(|| line.strip_prefix("##[group]")).unwrap_or(line);
    let status = line.get(text::indent(line).min(2)..)?;
    let Some(rest) = status.strip_prefix("PASS ").or_else(|| status.strip_prefix("FAIL ")) else {
        return line.strip_prefix("Errors thrown in ");
    };
    let rest = rest.trim();
    let rest = rest.strip_suffix(')').and_then(|rest| rest.rsplit_once(" (")).map_or(rest, |(path, _)| path);
    // A project's name comes first. With no colour to set it apart, the path begins with the first word with a folder.
    let rest = rest.rsplit_once("  ").map_or(rest, |(_, path)| path);
    let first_folder = rest.find(['/', '\\']).unwrap_or(rest.len());
    let scoped_name = if rest.starts_with('@') { rest.find(' ') } else { None };
    let path = &rest[scoped_name.or_else(|| rest[..first_folder].rfind(' ')).map_or(0, |space| space + 1)..];
    let has_extension = path.rsplit_once('.').is_some_and(|(_, end)| end.bytes().all(|b| b.is_ascii_lowercase()));
    (has_extension && !rest.contains(" > ")).then_some(path)
}

/// What one run has shown so far.
#[derive(Default)]
struct Run<'a> {
    file: String,
    /// The indentation of the file's header, while its list of tests is being read.
    tree: Option<usize>,
    groups: Vec<(usize, &'a str)>,
    /// Failed attempts by leaf title. They are printed before the header of their file.
    retries: HashMap<&'a str, Vec<Attempt>>,
    retries_of_file: HashMap<&'a str, Vec<Attempt>>,
    retrying: &'a str,
    failed_files: HashSet<String>,
    /// Failures whose file's header was cut off, by title. The closing summary may name them again.
    orphans: BTreeMap<&'a str, Attempt>,
    open: bool,
}

pub fn parse(input: &Input) -> Parsed {
    let log = js::repair(input.text);
    let mut lines = text::lines(&log).map(|(_, line)| line.trim_end()).peekable();
    let (mut results, mut run, mut ending) = (Results::default(), Run::default(), None);

    // In a run of our own, the JSON report tells a file that could not be loaded from one whose `afterAll` threw.
    let has_report = input.dir.is_some() && log.contains("\nTest results written to: ");

    while let Some(line) = lines.next() {
        let mut body = || {
            let indented = |line: &&str| line.is_empty() || line.starts_with("   ");
            std::iter::from_fn(|| lines.next_if(indented)).collect::<Vec<_>>()
        };
        if let Some(path) = header(line) {
            run.file = text::relative(path, input.dir.as_deref());
            run.retries_of_file = std::mem::take(&mut run.retries);
            run.tree = Some(if line.starts_with("  ") { 2 } else { 0 });
            run.groups.clear();
            run.open = true;
        } else if let Some(title) = line.strip_prefix("  ● ") {
            run.tree = None;
            if title == FILE_FAILED && has_report {
                results.record(&run.file, file_failure(&run.file, body()).0).in_file(&run.file);
                run.failed_files.insert(run.file.clone());
                ending = ending.max(Some(Ending::StoppedEarly));
            } else {
                run.read_failure(title, body(), &mut results);
            }
        } else if let Some(title) = line.trim_start().strip_prefix("LOGGING RETRY ERRORS ") {
            (run.retrying, run.tree) = (title.trim(), None);
        } else if line.starts_with(" RETRY ") {
            run.retries.entry(run.retrying).or_default().push(failure(body()));
        } else if is_summary(line) {
            let ended = ["failed", "skipped", "passed"].map(|word| count_before(line, word));
            let all_ended = ended.into_iter().fold(0, u64::saturating_add) >= count_before(line, "total");
            ending = ending.max(Some(if all_ended { Ending::Finished } else { Ending::StoppedEarly }));
            if let Some(tests) = lines.next_if(|line| line.starts_with("Tests: ")) {
                let count = |word| count_before(tests, word);
                let failed = count("failed").saturating_add(run.failed_files.len() as u64);
                results.count(Totals::new(count("passed"), failed, count("skipped").saturating_add(count("todo"))));
            }
            let orphans = std::mem::take(&mut run).orphans;
            for (title, attempt) in orphans.into_iter().filter(|_| count_before(line, "failed") > 0) {
                results.record(title.replace(" › ", " "), attempt).named(title.rsplit(" › ").next().unwrap_or(title));
            }
        } else if line == NO_TESTS {
            results.error("Jest found no tests");
            ending = ending.max(Some(Ending::Finished));
        } else if line.starts_with("Jest: ") && (line.contains("threshold") || line.contains("Coverage data")) {
            results.error(line);
        } else if line == "Test run was interrupted." {
            ending = ending.max(Some(Ending::StoppedEarly));
        } else if let Some(margin) = run.tree {
            run.read_tree(line, margin, &mut results);
        }
    }
    results.finish(ending.filter(|_| !run.open).unwrap_or(Ending::CutOff))
}

impl<'a> Run<'a> {
    fn read_tree(&mut self, line: &'a str, margin: usize, results: &mut Results) {
        let depth = text::indent(line);
        if depth < margin + 2 {
            self.tree = None;
            return;
        }
        self.groups.truncate(self.groups.partition_point(|&(outer, _)| outer < depth));
        let (mark, title) = line[depth..].split_once(' ').unwrap_or_default();
        let (outcome, title) = match mark {
            "✓" | "√" => (Outcome::Passed, title),
            "✕" | "×" => (Outcome::Failed, title),
            "○" => (Outcome::Skipped, title.strip_prefix("skipped ").unwrap_or(title)),
            "✎" => (Outcome::Skipped, title.strip_prefix("todo ").unwrap_or(title)),
            _ => return self.groups.push((depth, &line[depth..])),
        };
        let title = js::without_time(title);
        let titles: Vec<&str> = self.groups.iter().map(|&(_, group)| group).chain([title]).collect();
        self.record(id(&self.file, &titles.join(" ")), title, outcome.into(), results);
    }

    fn read_failure(&mut self, title: &'a str, body: Vec<&str>, results: &mut Results) {
        let notices = ["Console", "Validation Warning:", "Deprecation Warning:", "Validation Error:"];
        // A bullet with a second space opens a notice: an open handle, a call of `process.exit`, a late log line.
        if notices.contains(&title) || title.starts_with(' ') {
            return;
        }
        self.orphans.remove(title);
        if self.file.is_empty() {
            self.orphans.insert(title, failure(body));
        } else if title == FILE_FAILED {
            let (attempt, error) = file_failure(&self.file, body);
            results.record(&self.file, attempt).in_file(&self.file);
            if self.failed_files.insert(self.file.clone()) {
                results.error(error);
            }
        } else {
            let leaf = title.rsplit(" › ").next().unwrap_or(title);
            self.record(id(&self.file, &title.replace(" › ", " ")), leaf, failure(body), results);
        }
    }

    fn record(&mut self, id: TestId, leaf: &str, attempt: Attempt, results: &mut Results) {
        let test = results.record(id, attempt).named(leaf).in_file(&self.file);
        if let Some(earlier) = self.retries_of_file.remove(leaf) {
            test.attempts.splice(..0, earlier);
        }
    }
}
