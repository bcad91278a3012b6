//! A scan's result for people.

use std::time::Duration;

use flakehost_report::json::Json;
use flakehost_report::words::{count, duration, percent};
use flakehost_report::{Document, Line, Page, Table, Tone};
use jiff::Timestamp;

use super::{FlakyTest, Report};

const ROWS: usize = 25;
const DETAILED: usize = 10;

impl Document for Report {
    fn page(&self) -> Page {
        let (mut page, summary) = (Page::new(), &self.summary);
        page.heading(Line::new().text("Flakes in ").code(&self.repository));
        let mut opening = format!("{} in the last {}", count(summary.runs, "run"), count(self.days, "day"));
        if let Some(share) = self.cost.share_fixed_by_rerun {
            let (red, fixed) = (summary.red_runs, summary.fixed_by_rerun);
            opening += &format!(": {red} went red, and a re-run fixed {fixed} of those ({})", percent(share));
        }
        page.text(opening + ".");
        if self.tests.is_empty() && self.jobs.is_empty() {
            page.text("Nothing failed and then passed. A flake that nobody re-ran cannot be told from a bug.");
        }
        if self.cost.runner_seconds > 0 {
            let [runner, red] =
                [self.cost.runner_seconds, self.cost.red_seconds].map(|s| duration(Duration::from_secs(s)));
            page.text(format!("The failed jobs took {runner} of runner time, and commits sat red for {red}."));
        }
        self.add_tests(&mut page);
        self.add_jobs(&mut page);
        let gaps = [
            (summary.missing_logs, "Failed jobs whose logs are gone"),
            (summary.unread_runs, "Runs that could not be read (scan again to add them)"),
        ];
        for (number, what) in gaps.into_iter().filter(|&(number, _)| number > 0) {
            page.text(Line::new().toned(Tone::Warn, format!("{what}: {number}.")));
        }
        page
    }

    fn json(&self) -> String {
        self.to_json()
    }
}

impl Report {
    fn add_tests(&self, page: &mut Page) {
        if self.tests.is_empty() {
            return;
        }
        let has_rates = self.tests.iter().any(|test| test.rate.is_some());
        let headers = ["Test", "Failures", "Commits", "OS", "Last seen", "Rate"];
        let mut table = Table::new(&headers[..5 + usize::from(has_rates)]).numeric(&[1, 2, 5]);
        for test in self.tests.iter().take(ROWS) {
            let rate = test.rate.zip(test.runs).map(|(rate, runs)| format!("{} of {runs}", percent(rate)));
            let cells = [test.failures.to_string(), test.commits.to_string(), test.os.join(", "), day(test.last_seen)];
            table.row([Line::new().code(&test.id)].into_iter().chain(cells.into_iter().chain(rate).map(Line::from)));
        }
        page.heading(count(self.tests.len(), "flaky test")).table(table);
        add_rest(page, self.tests.len());
        page.bullets(self.tests.iter().take(DETAILED).map(detail));
    }

    fn add_jobs(&self, page: &mut Page) {
        if self.jobs.is_empty() {
            return;
        }
        let mut table = Table::new(&["Job", "Cause", "Failures", "Last seen"]).numeric(&[2]);
        let name = |job: &super::FlakyJob| Line::new().code(format!("{} / {}", job.workflow, job.job));
        for job in self.jobs.iter().take(ROWS) {
            table.row([
                name(job),
                job.cause.clone().into(),
                job.failures.to_string().into(),
                day(job.last_seen).into(),
            ]);
        }
        page.heading(format!("{} with no test named", count(self.jobs.len(), "flaky job"))).table(table);
        add_rest(page, self.jobs.len());
        page.bullets(self.jobs.iter().take(DETAILED).map(|job| name(job).then(example(&job.examples))));
    }
}

fn add_rest(page: &mut Page, rows: usize) {
    if rows > ROWS {
        page.text(format!("And {} more, which --json lists.", rows - ROWS));
    }
}

fn detail(test: &FlakyTest) -> Line {
    let mut line = Line::new().code(&test.id);
    if test.never_flaky {
        line = line.toned(Tone::Bad, " (listed under never_flaky, so look for a real bug)");
    } else if test.quarantined {
        line = line.text(" (quarantined)");
    }
    if let Some(message) = &test.message {
        line = line.text(": ").code(flakehost_plugin::text::cut(message, 160));
    }
    line.then(example(&test.examples))
}

fn example(urls: &[String]) -> Line {
    urls.first().map_or(Line::new(), |url| Line::new().text(" ").link("latest", url))
}

fn day(time: Option<Timestamp>) -> String {
    time.map(|time| time.strftime("%F").to_string()).unwrap_or_default()
}
