//! The console of the default, verbose, tree, basic and dot reporters.

use std::collections::{HashMap, HashSet};

use flakehost_plugin::shared::js;
use flakehost_plugin::text::{self, count_after, count_before};
use flakehost_plugin::{Attempt, Ending, Input, Outcome, Parsed, Results, Test, Totals, patterns};

use crate::{Parts, errored, failure, file_error, unhandled_error};

patterns! {
    /// ` RUN  v4.1.12 /home/dev/project`
    BANNER = r"^ ?RUN  v[0-9]+\.[0-9]+";
    /// ` Test Files  1 failed | 1 passed (2)`
    FILES_SUMMARY = r"^ *Test Files  ([0-9]+ [a-z]+.*\([0-9]+\)|no tests| ?\([0-9]+\))$";
}

pub fn detect(log: &str) -> bool {
    let names_test = |line: &str| {
        let id = fail_line(line).filter(|_| line.contains(" > ") || line.ends_with(" ]"));
        id.is_some_and(|id| js::is_script(Parts::of(&id).file))
    };
    text::lines_with(log, "Test Files  ").any(|line| FILES_SUMMARY.is_match(line.trim_end()))
        || text::lines_with(log, "RUN  v").any(|line| BANNER.is_match(line))
        || text::lines_with(log, "FAIL  ").any(names_test)
}

/// The id in `|web| a.test.js > adds`, or in ` web  a.test.js > adds` when there was colour.
fn id(printed: &str) -> Option<String> {
    let piped = printed.strip_prefix('|').and_then(|rest| rest.split_once("| "));
    let labelled = piped.or_else(|| printed.strip_prefix(' ')?.split_once("  "));
    let (place, titles) = js::split(labelled.map_or(printed, |(_, rest)| rest).trim_start());
    let file = place.trim_end_matches(|c: char| c.is_ascii_digit() || c == ':');
    let (_, extension) = file.rsplit_once('.')?;
    if extension.is_empty() || !extension.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return None;
    }
    let project = labelled.map(|(project, _)| format!("[{project}] ")).unwrap_or_default();
    let titles = titles.map(|titles| [js::SEPARATOR, titles].concat()).unwrap_or_default();
    Some([project, file.replace('\\', "/"), titles].concat())
}

/// The id in ` FAIL  a.test.js > adds` or ` FAIL  a.test.js [ a.test.js ]`.
fn fail_line(line: &str) -> Option<String> {
    let rest = line.strip_prefix(' ').unwrap_or(line).strip_prefix("FAIL  ")?;
    if rest.contains(js::SEPARATOR) { id(rest) } else { id(rest.strip_suffix(" ]")?.rsplit_once(" [ ")?.0) }
}

/// A title without what follows it in `adds 12ms (retry x2) 40 MB heap used`, and its number of retries.
fn without_notes(printed: &str) -> (&str, usize) {
    let mut title = printed;
    if let Some((before, _)) = title.strip_suffix(" MB heap used").and_then(|rest| rest.rsplit_once(' ')) {
        title = before;
    }
    let mut retries = 0;
    for note in [" (repeat x", " (retry x"] {
        if let Some((before, count)) = title.strip_suffix(')').and_then(|rest| rest.rsplit_once(note)) {
            title = before;
            retries = if note == " (retry x" {
                count.parse().map_or(0, |count: usize| count.min(js::RETRY_LIMIT))
            } else {
                0
            };
        }
    }
    let timed = title.strip_suffix("ms").and_then(|rest| rest.rsplit_once(' '));
    (timed.filter(|(_, time)| time.parse::<f64>().is_ok()).map_or(title, |(before, _)| before), retries)
}

/// A name and what is in brackets after it, in `a.test.js (3 tests | 1 failed)` or `cart (3)`.
fn counted(printed: &str) -> Option<(&str, &str)> {
    let (name, count) = printed.strip_suffix(')')?.rsplit_once(" (")?;
    let unit = count.trim_start_matches(|c: char| c.is_ascii_digit());
    (unit.len() < count.len() && (unit.is_empty() || unit.starts_with(" test"))).then_some((name, unit))
}

#[derive(Default)]
struct Reader<'a> {
    results: Results,
    /// The file whose tests are being listed.
    file: Option<String>,
    groups: Vec<&'a str>,
    /// Failed or retried tests that were listed without their groups, by file and title.
    ungrouped: Vec<(String, &'a str, Outcome, usize)>,
    /// The heading of the part of the closing report that is being read.
    section: &'a str,
    /// Files and groups that failed, which the summary does not count as tests.
    failed_suites: HashSet<String>,
    /// The files that were listed with tests, in a run of our own. One that then fails does so in a hook, which the
    /// side report gives to its tests.
    loaded: Option<HashSet<String>>,
    unhandled: u64,
    ending: Option<Ending>,
    open: bool,
}

pub fn parse(input: &Input) -> Parsed {
    let log = js::repair(input.text);
    let mut lines = log.lines().map(str::trim_end).peekable();
    let mut reader = Reader { loaded: input.dir.as_ref().map(|_| HashSet::new()), ..Reader::default() };
    let in_message =
        |line: &&str| !line.starts_with('⎯') && fail_line(line).is_none() && !line.starts_with(" Test Files ");

    while let Some(line) = lines.next() {
        if line.starts_with("stdout | ") || line.starts_with("stderr | ") {
            while lines.next_if(|line| !line.is_empty()).is_some() {}
        } else if let Some(first) = fail_line(line) {
            // Tests that share an error are listed together above it.
            let mut ids = vec![first];
            ids.extend(std::iter::from_fn(|| lines.next_if(|line| fail_line(line).is_some()).and_then(fail_line)));
            reader.read_failure(ids, &Vec::from_iter(std::iter::from_fn(|| lines.next_if(in_message))));
        } else if line.starts_with('⎯') {
            let heading = line.trim_matches(['⎯', ' ']);
            if heading.starts_with("Failed ") {
                reader.section = heading;
            } else if ["Unhandled Rejection", "Unhandled Error", "Uncaught Exception", "Startup Error"]
                .contains(&heading)
            {
                reader.unhandled += 1;
                let first = lines.find(|line| !line.is_empty());
                reader.results.error(unhandled_error(&errored(first)));
            }
        } else if line.trim_start().starts_with("Test Files ") && FILES_SUMMARY.is_match(line) {
            let mut next = |label| lines.next_if(|line| line.trim_start().starts_with(label));
            let (tests, _, errors) = (next("Tests "), next("Type Errors "), next("Errors "));
            reader.read_summary(line, tests, errors);
        } else if line.starts_with("ERROR: Coverage for ") || line.starts_with("ERROR: Uncovered ") {
            reader.results.error(line);
        } else if line.starts_with("No test files found, exiting with code ") {
            if !line.ends_with('0') {
                reader.results.error("Vitest found no test files");
            }
            reader.close(Ending::Finished);
        } else if line.trim_start().starts_with("RUN  v") && BANNER.is_match(line) {
            if reader.open {
                reader.close(Ending::CutOff);
            }
            reader.open = true;
        } else {
            reader.read_result(line);
        }
    }
    if reader.open || reader.ending.is_none() {
        reader.close(Ending::CutOff);
    }
    reader.results.finish(reader.ending.unwrap_or_default())
}

impl<'a> Reader<'a> {
    fn record(&mut self, id: &str, attempt: Attempt, retries: usize) {
        let parts = Parts::of(id);
        let test = self.results.record(id, attempt).in_file(parts.file);
        test.name =
            parts.titles.and_then(|titles| titles.rsplit(js::SEPARATOR).find(|title| *title != "*")).map(Into::into);
        add_retries(test, retries);
    }

    fn read_result(&mut self, line: &'a str) -> Option<()> {
        let indent = text::indent(line);
        let (mark, printed) = line[indent..].split_once(' ')?;
        let outcome = match mark {
            "✓" | "√" => Outcome::Passed,
            "×" | "❯" => Outcome::Failed,
            "↓" | "□" => Outcome::Skipped,
            _ => return None,
        };
        let (printed, retries) = without_notes(printed);
        let count = counted(printed);
        if indent <= 1 {
            self.groups.clear();
            self.file = count.and_then(|(file, _)| id(file.trim_end())).filter(|id| !id.contains(js::SEPARATOR));
            if let Some(loaded) = self.loaded.as_mut().filter(|_| !printed.contains(" (0 test")) {
                loaded.extend(self.file.clone());
            }
            let id = id(printed).filter(|id| mark != "❯" && id.contains(js::SEPARATOR))?;
            self.open = true;
            self.record(&id, outcome.into(), retries);
            return None;
        }
        let file = self.file.clone()?;
        let depth = indent.saturating_sub(3) / 2;
        self.groups.truncate(depth);
        if let Some((group, "")) = count.filter(|_| line.ends_with(')')) {
            self.groups.push(group);
        } else if let Some(id) = id(printed).filter(|id| id.starts_with(&file) && id.contains(js::SEPARATOR)) {
            self.record(&id, outcome.into(), retries);
        } else if mark == "❯" {
            return None;
        } else if self.groups.len() == depth {
            let titles: Vec<&str> = [file.as_str()].into_iter().chain(self.groups.clone()).chain([printed]).collect();
            self.record(&titles.join(js::SEPARATOR), outcome.into(), retries);
        } else if outcome.is_failure() || retries > 0 {
            self.ungrouped.push((file, printed, outcome, retries));
        }
        None
    }

    fn read_failure(&mut self, ids: Vec<String>, body: &[&str]) {
        (self.open, self.file) = (true, None);
        for id in ids {
            let is_file = Parts::of(&id).titles.is_none();
            if is_file || self.section.starts_with("Failed Suites") {
                let attempt = errored(body.iter().copied());
                let id = if is_file { id } else { format!("{id} > *") };
                let is_new = self.failed_suites.insert(id.clone());
                if self.loaded.as_ref().is_some_and(|loaded| loaded.contains(&id)) {
                    self.ending = self.ending.max(Some(Ending::StoppedEarly));
                } else if is_new && is_file {
                    self.results.error(file_error(&id, &attempt));
                }
                self.record(&id, attempt, 0);
            } else {
                self.record(&id, failure(body.iter().copied()), 0);
            }
        }
    }

    fn read_summary(&mut self, files: &str, tests: Option<&str>, errors: Option<&str>) {
        let totals = |line| {
            let count = |word| count_before(line, word);
            let passed = count("passed").saturating_add(count("expected fail"));
            Totals::new(passed, count("failed"), count("skipped").saturating_add(count("todo")))
        };
        let all_ended = [files].into_iter().chain(tests).all(|line| totals(line).all() >= count_after(line, "("));
        if let Some(mut totals) = tests.map(totals) {
            totals += Totals::new(0, self.failed_suites.len() as u64, 0);
            self.results.count(totals);
        }
        if errors.is_some() && self.unhandled == 0 {
            self.results.error("Vitest caught errors outside the tests");
        }
        self.close(if all_ended { Ending::Finished } else { Ending::StoppedEarly });
    }

    /// Ends a run. An ungrouped test takes its groups from the closing report where that names it.
    fn close(&mut self, ending: Ending) {
        let ungrouped = std::mem::take(&mut self.ungrouped);
        let failed = self.results.tests().iter().filter(|test| !ungrouped.is_empty() && test.ended_failed());
        let mut named = HashMap::new();
        for id in failed.map(|test| test.id.as_str()) {
            let titles = id.match_indices(js::SEPARATOR).take(20).map(|(at, gap)| &id[at + gap.len()..]);
            named.extend(titles.map(|title| ((js::split(id).0.to_owned(), title.to_owned()), id.to_owned())));
        }
        for (file, title, outcome, retries) in ungrouped {
            let known = named.get(&(file.clone(), title.to_owned())).filter(|_| outcome.is_failure()).cloned();
            self.record(&known.unwrap_or_else(|| format!("{file} > * > {title}")), outcome.into(), retries);
        }
        self.failed_suites.clear();
        (self.open, self.section, self.unhandled, self.file) = (false, "", 0, None);
        self.ending = self.ending.max(Some(ending));
    }
}

fn add_retries(test: &mut Test, retries: usize) {
    let missing = (retries + 1).saturating_sub(test.attempts.len());
    test.attempts.splice(..0, vec![Outcome::Failed.into(); missing]);
}
