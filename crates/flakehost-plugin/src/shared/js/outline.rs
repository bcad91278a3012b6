//! The report that several runners print: an outline of titles, `N passing`, and then numbered failures.

use std::collections::HashMap;

use super::{message, without_time};
use crate::text::{self, count_before};
use crate::{Attempt, Ending, Outcome, Results, Totals};

crate::patterns! {
    /// `  12 passing (340ms)`
    PASSING = r"^ *[0-9]+ passing \([0-9.]+ ?(ms|s|m|h)\)$";
    /// `database "before each" hook: connect for "reads"`
    HOOK = r#"(^| )"(before|after) (all|each)" hook"#;
}

/// Whether a line opens the summary.
pub fn is_summary(line: &str) -> bool {
    line.ends_with(')') && line.contains(" passing (") && PASSING.is_match(line)
}

/// The title of the group whose hook this is, if it is one.
pub fn hook_group(full_title: &str) -> Option<&str> {
    HOOK.find(full_title).map(|hook| &full_title[..hook.start()])
}

/// A failure of the test or hook with this title, from its printed error.
pub fn failure<'a>(full_title: &str, lines: impl IntoIterator<Item = &'a str>) -> Attempt {
    // Only the console shows a diff, and a message must read the same everywhere.
    let message = message(lines.into_iter().take_while(|line| line.trim() != "+ expected - actual"));
    if message.starts_with("Error: Timeout of ") {
        return Attempt::new(Outcome::TimedOut, message.split(" For async tests").next().unwrap_or(&message));
    }
    Attempt::new(if hook_group(full_title).is_some() { Outcome::Errored } else { Outcome::Failed }, &message)
}

#[derive(Default)]
struct Outline<'a> {
    groups: Vec<&'a str>,
    /// The full title and the leaf of each pass.
    passes: Vec<(String, &'a str)>,
    pending: Vec<(String, &'a str)>,
    /// How many attempts were retried, by full title.
    retries: HashMap<String, usize>,
}

impl<'a> Outline<'a> {
    fn read(&mut self, line: &'a str) {
        let indent = text::indent(line);
        let Some(depth) =
            (indent / 2).checked_sub(1).filter(|&depth| indent.is_multiple_of(2) && depth <= self.groups.len())
        else {
            return;
        };
        let content = &line[indent..];
        let full =
            |leaf: &'a str| (self.groups[..depth].iter().copied().chain([leaf]).collect::<Vec<_>>().join(" "), leaf);
        let retried = content.strip_prefix("(Attempt ").and_then(|rest| rest.split_once(") "));
        match content.split_once(' ').unwrap_or_default() {
            ("✔" | "✓" | "√", title) => self.passes.push(full(without_time(title))),
            ("-", title) => self.pending.push(full(title)),
            _ if let Some((_, title)) = retried => *self.retries.entry(full(without_time(title)).0).or_default() += 1,
            _ if numbered(content).is_some() => {}
            _ => {
                self.groups.truncate(depth);
                self.groups.push(content);
            }
        }
    }
}

/// The number and the rest of `2) cart`.
fn numbered(line: &str) -> Option<(u64, &str)> {
    let (number, rest) = text::cut(line, 8).split_once(')').map(|(number, _)| (number, &line[number.len() + 1..]))?;
    Some((number.parse().ok()?, rest.trim_start()))
}

/// Reads every run in `log`, and returns the worst ending. An id is `prefix` and then the test's full title.
pub fn read(log: &str, prefix: &str, results: &mut Results) -> Ending {
    let mut lines = log.lines().map(str::trim_end).peekable();
    let (mut outline, mut ending) = (Outline::default(), None);
    while let Some(line) = lines.next() {
        if !is_summary(line) {
            outline.read(line);
            continue;
        }
        let Outline { passes, pending, mut retries, .. } = std::mem::take(&mut outline);
        let mut record = |results: &mut Results, full: &str, leaf: &str, attempt: Attempt| {
            let earlier = vec![Outcome::Failed.into(); retries.remove(full).unwrap_or(0)];
            results.record([prefix, full].concat(), attempt).named(leaf).attempts.splice(..0, earlier);
        };
        let mut count = |word| lines.next_if(|line| line.ends_with(word)).map_or(0, |line| count_before(line, word));
        let (skipped, failed) = (count(" pending"), count(" failing"));
        let totals = Totals::new(count_before(line, "passing"), failed, skipped);
        results.count(totals);
        // Ticks beyond the count are some earlier tool's.
        for (listed, count, outcome) in [(passes, totals.passed, Outcome::Passed), (pending, skipped, Outcome::Skipped)]
        {
            for (full, leaf) in &listed[listed.len().saturating_sub(count.try_into().unwrap_or(usize::MAX))..] {
                record(results, full, leaf, outcome.into());
            }
        }

        let mut this_ending = Ending::Finished;
        for number in 1..=failed {
            let opens =
                |line: &str, number| numbered(line.strip_prefix("  ")?).filter(|&(n, _)| n == number).map(|_| ());
            while lines.next_if(|line| opens(line, number).is_none() && !is_summary(line)).is_some() {}
            let Some((_, first)) = lines.next_if(|line| !is_summary(line)).and_then(|line| numbered(line.trim_start()))
            else {
                this_ending = Ending::CutOff;
                break;
            };
            let mut titles = vec![first];
            let closed = |titles: &[&str]| titles.last().is_some_and(|title| title.ends_with(':'));
            while let Some(line) =
                lines.next_if(|line| text::indent(line) >= 7 || (line.is_empty() && !closed(&titles)))
            {
                titles.push(line.trim_start());
            }
            titles.retain(|title| !title.is_empty());
            let leaf = titles.pop().map_or("", |leaf| leaf.strip_suffix(':').unwrap_or(leaf));
            titles.push(leaf);
            let full = titles.join(" ");
            // A failed hook abandons the rest of its group.
            if hook_group(&full).is_some() && !leaf.contains("\"after all\"") {
                this_ending = Ending::StoppedEarly;
            }
            let inside = |line: &&str| opens(line, number.saturating_add(1)).is_none() && !is_summary(line);
            let attempt = failure(&full, lines.clone().take_while(inside).take(40));
            record(results, &full, leaf, attempt);
        }
        ending = ending.max(Some(this_ending));
    }
    ending.unwrap_or_default()
}
