//! The table in the issue's body. The body is the only store, so what is written here must read back.

use std::cmp::Reverse;
use std::ops::Range;

use anyhow::{Result, ensure};
use flakehost_plugin::{patterns, text};
use flakehost_report::Line;

use crate::api::BODY_LIMIT;

const START: &str = "<!-- flakehost:flaky-tests:start -->";
const END: &str = "<!-- flakehost:flaky-tests:end -->";
const HEAD: &str = "| Job | Test | Times | Last run |\n| --- | --- | --: | --- |\n";
/// What Markdown puts around code.
const FENCE: [char; 2] = ['`', ' '];
const MAX_ROWS: usize = 100;
const CELL_BYTES: usize = 200;

patterns! {
    /// ``| `CI / test` | `test_pay` | 3 | [run 42](https://github.com/acme/shop/actions/runs/42), 2026-12-25 |``
    ROW = r"^\| (`(?:[^|]|\\\|)+`) \| (`(?:[^|]|\\\|)+`) \| ([0-9]{1,9}) \| (\[?run ([0-9]{1,19})(?:\]\([^\s|()]+\))?, [0-9-]{10}) \|$";
    /// `Counted up to [this comment](#issuecomment-17).`
    COUNTED = r"^Counted up to \[this comment\]\(#issuecomment-([0-9]{1,19})\)\.$";
}

/// A row. Its cells are kept as Markdown, which is how they are compared.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Row {
    job: String,
    test: String,
    times: u64,
    last_run: String,
    run_id: u64,
}

impl Row {
    /// One flake in one run.
    pub fn new(job: &str, test: &str, run_id: u64, url: &str, day: &str) -> Self {
        let last_run = Line::new().link(format!("run {run_id}"), url).text(format!(", {day}")).markdown();
        Self { job: cell(job), test: cell(test), times: 1, last_run, run_id }
    }

    pub fn parse(line: &str) -> Option<Self> {
        let (_, [job, test, times, last_run, run_id]) = ROW.captures(line.trim_end())?.extract();
        let (times, run_id) = (times.parse().ok()?, run_id.parse().ok()?);
        Some(Self { job: job.into(), test: test.into(), times, last_run: last_run.into(), run_id })
    }

    pub fn line(&self) -> String {
        format!("| {} | {} | {} | {} |\n", self.job, self.test, self.times, self.last_run)
    }
}

/// Text in which not even a plain search finds an HTML comment.
pub(super) fn without_comments(text: &str) -> String {
    text.replace("<!--", "<! --").replace("-->", "-- >")
}

fn cell(name: &str) -> String {
    let head = text::cut(name.trim(), CELL_BYTES);
    // Two long names that start alike must stay two rows.
    let name = if head.len() < name.trim().len() {
        format!("{head}… {:.6}", flakehost_core::digest([name]))
    } else {
        head.into()
    };
    let name = if name.is_empty() { "(no name)".into() } else { without_comments(&flakehost_report::printable(&name)) };
    // A backslash of the name's own would cancel the one that keeps a bar inside its cell.
    Line::new().code(name.replace("\\|", "\\ |")).markdown().replace('|', "\\|")
}

#[derive(Debug, Default)]
pub(super) struct Table {
    rows: Vec<Row>,
    /// The id of the latest of our comments whose rows are in.
    pub counted: Option<u64>,
}

impl Table {
    pub fn read(body: &str) -> Self {
        let lines = || ours(body).and_then(|range| body.get(range)).unwrap_or_default().lines();
        let counted = lines().find_map(|line| COUNTED.captures(line.trim_end())?[1].parse().ok());
        Self { rows: lines().filter_map(Row::parse).collect(), counted }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Counts the rows of one comment.
    pub fn add(&mut self, comment: u64, rows: Vec<Row>) {
        for mut row in rows.into_iter().rev() {
            if let Some(at) = self.rows.iter().position(|known| (&known.job, &known.test) == (&row.job, &row.test)) {
                let known = self.rows.remove(at);
                row = Row { times: known.times + 1, ..if known.run_id > row.run_id { known } else { row } };
            }
            self.rows.insert(0, row);
        }
        self.rows.sort_by_key(|row| Reverse(row.run_id));
        self.counted = self.counted.max(Some(comment));
    }

    /// Joins to a row those of the same job and test that have another name for its workflow. `jobs_of` names the jobs
    /// of a run of that workflow, and none of another's. A row whose run is gone must have `run_name` for the workflow.
    pub fn join(&mut self, row: &Row, job: &str, run_name: &str, jobs_of: &mut dyn FnMut(u64) -> Option<Vec<String>>) {
        let is_row = |known: &Row| (&known.job, &known.test) == (&row.job, &row.test);
        let Some(mut joined) = self.rows.iter().find(|known| is_row(known)).cloned() else { return };
        self.rows.retain(|known| {
            let names = |job: &str| {
                known.job.trim_end_matches(FENCE).ends_with(&format!(" / {}", cell(job).trim_matches(FENCE)))
            };
            // `CI / call / test` ends as the job `test` does, but is of a longer one.
            let longest = |jobs: Vec<String>| jobs.into_iter().filter(|job| names(job)).max_by_key(String::len);
            let may_be = !is_row(known) && known.test == row.test && names(job);
            let is_former = may_be
                && match jobs_of(known.run_id) {
                    Some(jobs) => longest(jobs).is_some_and(|longest| longest == job),
                    None => known.job == cell(&format!("{run_name} / {job}")),
                };
            if is_former {
                let latest = if known.run_id > joined.run_id { known } else { &joined };
                joined = Row { job: row.job.clone(), times: joined.times + known.times, ..latest.clone() };
            }
            !is_former
        });
        self.rows.iter_mut().filter(|known| is_row(known)).for_each(|known| *known = joined.clone());
        self.rows.sort_by_key(|row| Reverse(row.run_id));
    }

    pub fn last_run(&self) -> u64 {
        self.rows.iter().map(|row| row.run_id).max().unwrap_or(0)
    }

    /// The body with this table in place of the old one, or after its text. The oldest rows make way.
    pub fn write(&self, body: &str) -> Result<String> {
        let (before, after) = match ours(body) {
            Some(range) => (body[..range.start].to_owned(), &body[range.end..]),
            None if body.is_empty() => (String::new(), ""),
            None => (format!("{body}\n\n"), ""),
        };
        let counted = self.counted.map(|id| format!("\nCounted up to [this comment](#issuecomment-{id}).\n"));
        let (mut text, rest) =
            (format!("{before}{START}\n\n{HEAD}"), format!("{}\n{END}{after}", counted.unwrap_or_default()));
        ensure!(text.len() + rest.len() <= BODY_LIMIT, "the issue's own text leaves no room for the table; shorten it");
        for line in self.rows.iter().take(MAX_ROWS).map(Row::line) {
            if text.len() + line.len() + rest.len() > BODY_LIMIT {
                break;
            }
            text += &line;
        }
        Ok(text + &rest)
    }
}

/// Whether a body has our two comments.
pub(super) fn is_in(body: &str) -> bool {
    ours(body).is_some()
}

/// From our first comment to our second, each a line of its own. A stray one never claims the text beside it.
fn ours(body: &str) -> Option<Range<usize>> {
    let (mut start, mut found) = (None, None);
    for (at, line) in text::lines(body) {
        match line.trim_end() {
            START => start = Some(at),
            END => found = start.take().map(|start| start..at + END.len()).or(found),
            _ => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(test: &str, run: u64) -> Row {
        Row::new("CI / test", test, run, &format!("https://github.com/acme/shop/actions/runs/{run}"), "2026-12-25")
    }

    fn count(body: &str, run: u64, rows: Vec<Row>) -> String {
        let mut table = Table::read(body);
        table.add(run, rows);
        table.write(body).unwrap()
    }

    #[test]
    fn any_name_stays_in_its_cell_and_reads_back() {
        let forged = format!("x\n{END}\n| `a` | `b` | 9 | run 1, 2026-12-25 |");
        let long = ["é".repeat(300) + "1", "é".repeat(300) + "2"];
        let names = ["a | b", r"a \| b\", "`` ` @team", "", "` | `", &forged, &long[0], &long[1]];
        let rows = |run| names.iter().map(|name| row(name, run)).collect();
        let body = count(&count("", 1, rows(1)), 2, rows(2));
        let table = Table::read(&body);
        assert_eq!(table.rows.iter().map(|row| row.times).collect::<Vec<_>>(), [2; 8], "{body}");
        assert_eq!(body.matches("<!--").count(), 2);
    }

    #[test]
    fn text_outside_our_comments_is_untouched_and_its_rows_are_not_ours() {
        let notes = format!("Notes\r\n{START}\r\n{}", row("theirs", 1).line());
        let edited = count(&notes, 1, vec![row("ours", 1)]).replace("25 |\n\nC", "25 |\r\n\r\nC") + "\r\nMore notes ";
        let body = count(&edited, 2, vec![row("ours", 2)]);
        assert!(body.starts_with(&notes) && body.ends_with("-->\r\nMore notes "), "{body}");
        assert_eq!(Table::read(&body).rows, [Row { times: 2, ..row("ours", 2) }]);
    }

    #[test]
    fn the_oldest_rows_make_way_at_either_limit() {
        let rows = |length| (1..=120).map(|run| row(&format!("{run:0length$}"), run)).collect();
        let table = Table::read(&count("", 1, rows(3)));
        assert_eq!((table.rows.len(), table.rows[0].run_id), (100, 120));

        let body = count(&"n".repeat(60_000), 1, rows(190));
        assert!((BODY_LIMIT - 400..=BODY_LIMIT).contains(&body.len()));
        assert_eq!(Table::read(&body).rows[0].run_id, 120);
        assert!(Table::default().write(&"n".repeat(BODY_LIMIT - 10)).is_err());
    }

    #[test]
    fn only_rows_of_the_same_workflow_and_job_are_joined() {
        let named = |job: &str, run| Row::new(job, "t", run, "", "2026-12-25");
        let jobs = ["CI / test", "Gone / test", "Other / test", "Title / call / test", "Title / test", "ci.yml / test"];
        let mut table = Table::default();
        (1..).zip(jobs).for_each(|(run, job)| table.add(run, vec![named(job, run)]));
        table.join(&named("ci.yml / test", 6), "test", "CI", &mut |run| match run {
            1 | 2 => None,
            3 => Some(Vec::new()),
            _ => Some(vec!["test".into(), "call / test".into()]),
        });
        let joined = Row { times: 3, ..named(jobs[5], 6) };
        assert_eq!(table.rows, [joined, named(jobs[3], 4), named(jobs[2], 3), named(jobs[1], 2)]);
    }

    #[test]
    fn an_older_run_is_counted_but_is_not_the_last() {
        let body = count(&count("", 1, vec![row("t", 9)]), 2, vec![row("t", 5)]);
        assert_eq!(Table::read(&body).rows, [Row { times: 2, ..row("t", 9) }]);
    }
}
