//! The spec and TAP reporters. A group counts as a test only when it failed and nothing in it did.

use std::collections::{HashMap, VecDeque};

use flakehost_plugin::shared::js;
use flakehost_plugin::shared::js::tap::{self, Point};
use flakehost_plugin::{Attempt, Ending, Input, Outcome, Parsed, Test, Totals, text};

const FAILING_TESTS: &str = "✖ failing tests:";

/// The number in `ℹ fail 2` or `# fail 2`, whatever has become of the glyph.
fn count(line: &str, label: &str) -> Option<f64> {
    let (mark, rest) = line.split_once(' ')?;
    rest.strip_prefix(label).filter(|_| mark == "#" || !mark.is_ascii())?.trim().parse().ok()
}

pub fn detect(log: &str) -> bool {
    text::lines_with(log, " duration_ms ").any(|line| count(line, "duration_ms ").is_some())
        || text::lines_with(log, FAILING_TESTS).any(|line| line.trim_end() == FAILING_TESTS)
        || is_tap(log)
}

fn is_tap(log: &str) -> bool {
    text::lines_with(log, "# duration_ms ").any(|line| line.starts_with('#'))
        || (text::lines_with(log, "failureType: '").any(|line| line.trim_end().ends_with('\''))
            && log.contains("# Subtest: "))
}

pub fn failure(lines: &[&str]) -> Attempt {
    let message = js::message(lines.iter().copied());
    let message = message.trim_matches('\'').replacen(" [Error]:", ":", 1).replacen(" [ERR_ASSERTION]:", ":", 1);
    Attempt::new(
        if message.starts_with("test timed out after") { Outcome::TimedOut } else { Outcome::Failed },
        &message,
    )
}

#[derive(Default)]
struct Reader {
    parsed: Parsed,
    /// Every failure that was printed, those of groups among them.
    failures_seen: u64,
}

pub fn parse(input: &Input) -> Parsed {
    let mut reader = Reader::default();
    if is_tap(input.text) {
        let tap = tap::read(input.text);
        // A pass whose group was cut off has no known id.
        for point in tap.points.iter().filter(|point| point.indent == 0 || point.failed()) {
            reader.read_point(point, "", input.dir.as_deref());
        }
        reader.parsed.owned.extend(Some(tap.span).filter(|span| !span.is_empty()));
    }
    let log = js::repair(input.text);
    reader.read_spec(&log);

    let Reader { mut parsed, failures_seen } = reader;
    let total = |label| text::lines_with(&log, label).filter_map(|line| count(line, label)).sum::<f64>() as u64;
    let unnamed = total("fail ").saturating_add(total("cancelled ")).saturating_sub(failures_seen);
    let last_summary = log.rfind(" duration_ms ").filter(|&at| !log[at..].contains("# Subtest: "));
    if last_summary.is_some() {
        parsed.ending = Ending::Finished;
        // The summary counts parents as well as their subtests, so only what it has beyond those printed is taken.
        let named = |test: fn(Outcome) -> bool| parsed.tests.iter().filter(|t| test(t.outcome())).count() as u64;
        let failed = named(Outcome::is_failure).saturating_add(unnamed);
        parsed.totals = Some(Totals::new(named(|o| o == Outcome::Passed), failed, named(|o| o == Outcome::Skipped)));
    }
    let is_error =
        |line: &&str| line.contains("does not meet threshold") || line.contains("generated asynchronous activity");
    let notes = ["ℹ Error: ", "# Error: "].into_iter().flat_map(|start| text::lines_with(&log, start));
    parsed.errors.extend(notes.filter(is_error).map(|line| line.trim_start_matches(['ℹ', '#', ' ']).to_owned()));
    parsed
}

impl Reader {
    /// Adds a test, unless it is a file that passed: a file stands for itself when it has no tests or its process fails.
    fn add(&mut self, group: &str, title: &str, attempt: Attempt) -> Option<&mut Test> {
        let is_path = title.starts_with('/') || title.contains(":\\") || !title.contains(' ');
        let is_file = group.is_empty() && js::is_script(title) && is_path;
        let mut test = Test::new([group, title].concat(), attempt);
        if is_file && test.ended_failed() {
            let file = js::file_name(title);
            self.parsed.errors.push(format!("{file} failed outside its tests"));
            test = Test::new(file, Attempt::new(Outcome::Errored, test.message().unwrap_or("")));
        } else if is_file {
            return None;
        }
        test.named(if is_file { js::file_name(title) } else { title });
        self.parsed.tests.push(test);
        self.parsed.tests.last_mut()
    }

    fn read_point(&mut self, point: &Point, group: &str, dir: Option<&str>) {
        let inner = [group, &point.description, js::SEPARATOR].concat();
        point.children.iter().for_each(|child| self.read_point(child, &inner, dir));
        self.failures_seen += u64::from(point.failed());
        let is_group = !point.children.is_empty() || point.field("type").is_some_and(|kind| kind == "suite");
        if !point.failed() {
            if !is_group {
                self.add(
                    group,
                    &point.description,
                    if point.ok && !point.excused { Outcome::Passed } else { Outcome::Skipped }.into(),
                );
            }
            return;
        }
        let kind = point.field("failureType").unwrap_or_default();
        if kind == "subtestsFailed" && point.children.iter().any(Point::failed) {
            return;
        }
        let error = point.field("error").unwrap_or_default();
        let name = point.field("name").or_else(|| point.field("stack").map(|_| "Error".into()));
        let message = name.map_or_else(|| error.clone(), |name| format!("{name}: {error}"));
        let attempt = failure(&message.lines().collect::<Vec<_>>());
        let location = point.field("location").filter(|_| dir.is_some());
        if let (Some(test), Some(location)) = (self.add(group, &point.description, attempt), location) {
            test.in_file(&text::relative(without_position(&location), dir));
        }
    }

    fn read_spec(&mut self, log: &str) {
        let mut lines = log.lines().map(str::trim_end).peekable();
        // Each open group, with the number of failures seen before it.
        let mut groups: Vec<(&str, u64)> = Vec::new();
        // The failed tests that the closing list has yet to repeat, by title.
        let mut awaited: HashMap<&str, VecDeque<usize>> = HashMap::new();
        let mut place = None;

        while let Some(line) = lines.next() {
            if let Some(location) = line.strip_prefix("test at ") {
                place = Some(without_position(location));
            }
            let indent = text::indent(line);
            let Some((mark @ ("▶" | "✔" | "✖" | "﹣" | "⚠"), rest)) = line[indent..].split_once(' ') else {
                continue;
            };
            let (title, timed, excused) = split_result(rest);
            let depth = indent / 2;
            if line == FAILING_TESTS
                || (mark == "✔" && !timed)
                || (mark == "✖" && !timed && depth == 0 && place.is_none())
            {
                continue;
            }
            if mark == "▶" && !timed {
                groups.truncate(depth);
                groups.push((title, self.failures_seen));
                continue;
            }
            let failed = mark == "✖" && !excused;
            let is_detail = |line: &&str| {
                line.is_empty()
                    || (text::indent(line) > indent && line.trim_start().starts_with(|c| !"▶✔✖﹣⚠".contains(c)))
            };
            let details: Vec<&str> =
                std::iter::from_fn(|| lines.next_if(|line| mark == "✖" && is_detail(line))).collect();
            let attempt = match mark {
                _ if failed => failure(&details),
                "✔" if !excused => Outcome::Passed.into(),
                _ => Outcome::Skipped.into(),
            };

            if let Some(file) = place.take() {
                let known = awaited.get_mut(title).and_then(VecDeque::pop_front);
                let message = attempt.message.clone().unwrap_or_default();
                match known.and_then(|at| self.parsed.tests.get_mut(at)) {
                    Some(test) => _ = test.explain(&message).in_file(file),
                    None if failed => {
                        self.failures_seen += 1;
                        self.add("", title, attempt).map(|test| test.in_file(file));
                    }
                    None => {}
                }
                continue;
            }
            let closed = groups.get(depth).filter(|(group, _)| *group == title).map(|&(_, before)| before);
            groups.truncate(depth);
            let explained =
                closed.is_some_and(|before| !failed || (self.failures_seen > before && attempt.message.is_none()));
            self.failures_seen += u64::from(failed);
            if !explained && (failed || groups.len() == depth) {
                let group: String = groups.iter().flat_map(|(group, _)| [group, js::SEPARATOR]).collect();
                if failed {
                    awaited.entry(title).or_default().push_back(self.parsed.tests.len());
                }
                self.add(&group, title, attempt);
            }
        }
    }
}

/// The title in `adds (1.25ms) # SKIP`, whether it has a duration, and whether it is skipped or to do.
fn split_result(rest: &str) -> (&str, bool, bool) {
    let (timed, note) = rest.rfind("ms) # ").map_or((rest, ""), |at| rest.split_at(at + 3));
    let title = js::without_time(timed);
    // Other runners print ticks too, but with whole milliseconds.
    if timed[title.len()..].contains('.') { (title, true, !note.is_empty()) } else { (rest, false, false) }
}

fn without_position(location: &str) -> &str {
    location.trim_end_matches(|c: char| c.is_ascii_digit() || c == ':')
}
