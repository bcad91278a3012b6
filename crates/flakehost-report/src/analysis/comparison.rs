//! Formats how a period's flakes compare with those of the period before.

use std::time::Duration;

use flakehost_core::comparison::{Change, Comparison, OwnerChanges, Period, Tally, Trend};
use schemars::JsonSchema;
use serde::Serialize;

use crate::words::{count, moment};
use crate::{Line, Page, Table, Tone};

/// How many rows of each table are shown. JSON has the rest.
const ROWS: usize = 25;
const HEADLINES: [Trend; 3] = [Trend::New, Trend::Worse, Trend::Fixed];

/// How the period of `--since` compares with the equally long one before it.
#[derive(Serialize, JsonSchema)]
pub(super) struct ComparisonBody<'a> {
    before: PeriodBody,
    now: PeriodBody,
    /// The ids of the tests with each of these three trends.
    new: Vec<&'a str>,
    worse: Vec<&'a str>,
    fixed: Vec<&'a str>,
    /// The tests that flaked in either period.
    tests: Vec<ChangeBody<'a>>,
    /// The costliest first.
    owners: Vec<OwnerBody<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct PeriodBody {
    start: String,
    runs: u64,
    minutes_lost: f64,
    /// Flakes that nothing timed, and whose cost is therefore missing.
    untimed_flakes: u64,
}

#[derive(Serialize, JsonSchema)]
struct ChangeBody<'a> {
    id: &'a str,
    owner: Option<&'a str>,
    /// `new`, `worse`, `continuing`, `unclear` or `fixed`.
    trend: &'static str,
    flakes_before: u64,
    runs_before: u64,
    flakes: u64,
    runs: u64,
    minutes_lost: f64,
}

#[derive(Serialize, JsonSchema)]
struct OwnerBody<'a> {
    owner: Option<&'a str>,
    new: usize,
    worse: usize,
    fixed: usize,
    minutes_lost: f64,
}

/// To a hundredth.
fn in_minutes(time: Duration) -> f64 {
    (time.as_secs_f64() / 0.6).round() / 100.0
}

impl<'a> From<&'a Comparison> for ComparisonBody<'a> {
    fn from(comparison: &'a Comparison) -> Self {
        let period = |Period { start, runs, lost, untimed_flakes, .. }| PeriodBody {
            start: format!("{start:.0}"),
            runs,
            minutes_lost: in_minutes(lost),
            untimed_flakes,
        };
        let change = |Change { test, owner, trend, before, now, lost, .. }: &'a Change| ChangeBody {
            id: test.as_str(),
            owner: owner.as_deref(),
            trend: trend.as_str(),
            flakes_before: before.flakes,
            runs_before: before.runs,
            flakes: now.flakes,
            runs: now.runs,
            minutes_lost: in_minutes(*lost),
        };
        let owner = |part: OwnerChanges<'a>| {
            let [new, worse, fixed] = HEADLINES.map(|trend| part.count(trend));
            OwnerBody { owner: part.owner, new, worse, fixed, minutes_lost: in_minutes(part.lost) }
        };
        let [new, worse, fixed] =
            HEADLINES.map(|trend| with(comparison, trend).map(|change| change.test.as_str()).collect());
        Self {
            before: period(comparison.before),
            now: period(comparison.now),
            new,
            worse,
            fixed,
            tests: comparison.changes.iter().map(change).collect(),
            owners: comparison.by_owner().into_iter().map(owner).collect(),
        }
    }
}

fn with(comparison: &Comparison, trend: Trend) -> impl Iterator<Item = &Change> {
    comparison.changes.iter().filter(move |change| change.trend == trend)
}

fn minutes(time: Duration) -> String {
    match in_minutes(time) {
        _ if time.is_zero() => "0".into(),
        ..0.05 => "<0.1".into(),
        few @ ..9.95 => format!("{few:.1}"),
        many => format!("{many:.0}"),
    }
}

fn owner(name: Option<&str>) -> Line {
    name.map_or_else(|| Line::new().toned(Tone::Dim, "nobody"), |name| Line::new().code(name))
}

pub(super) fn page(comparison @ Comparison { before, now, changes, .. }: &Comparison) -> Page {
    let mut page = Page::new();
    page.heading(format!("Compared with the period before, from {} UTC", moment(before.start)));
    if changes.is_empty() {
        return page.text("No test flaked in either.").clone();
    }
    let [new, worse, fixed] = HEADLINES.map(|trend| with(comparison, trend).count());
    let earlier = match before.runs {
        0 => " The ledger has no run of the period before.".into(),
        runs => format!(" Before, they cost {} in {}.", minutes(before.lost), count(runs, "run")),
    };
    let untimed = match now.untimed_flakes + before.untimed_flakes {
        0 => String::new(),
        flakes => format!(" That leaves out {} that nothing timed.", count(flakes, "flake")),
    };
    let cost = format!("Flakes cost {} CI minutes in {}.", minutes(now.lost), count(now.runs, "run"));
    page.text(
        Line::new()
            .toned(Tone::Strong, format!("{new} new, {worse} worse, {fixed} fixed. "))
            .text(cost + &earlier + &untimed),
    );

    let owners = comparison.by_owner();
    let has_owners = owners.iter().any(|part| part.owner.is_some());
    let mut table = Table::new(&["Owner", "New", "Worse", "Fixed", "Minutes"]).numeric(&[1, 2, 3, 4]);
    for part in owners.iter().take(if has_owners { ROWS } else { 0 }) {
        let counts = HEADLINES.map(|trend| part.count(trend).to_string().into());
        table.row([owner(part.owner)].into_iter().chain(counts).chain([minutes(part.lost).into()]));
    }
    page.table(table);

    let headers = ["Trend", "Test", "Before", "Now", "Minutes", "Owner"];
    let mut table = Table::new(&headers[..if has_owners { 6 } else { 5 }]).numeric(&[2, 3, 4]).eliding(1);
    let mut left_out = 0;
    for (trend, tone) in HEADLINES.into_iter().zip([Tone::Bad, Tone::Warn, Tone::Good]) {
        for change in with(comparison, trend).take(ROWS) {
            let [before, now] =
                [change.before, change.now].map(|Tally { flakes, runs, .. }| format!("{flakes}/{runs}").into());
            let (trend, test) = (Line::new().toned(tone, trend.as_str()), Line::new().code(&change.test));
            table.row([trend, test, before, now, minutes(change.lost).into(), owner(change.owner.as_deref())]);
        }
        left_out += with(comparison, trend).count().saturating_sub(ROWS);
    }
    page.table(table);
    let others = [
        (left_out, "more like those, which --json lists"),
        (with(comparison, Trend::Continuing).count(), "that flaked much as before"),
        (with(comparison, Trend::Unclear).count(), "that stopped flaking, with too little evidence to call fixed"),
    ];
    let others: Vec<String> =
        others.iter().filter(|(tests, _)| *tests > 0).map(|(tests, what)| format!("{tests} {what}")).collect();
    if !others.is_empty() {
        page.text(format!("Other tests: {}.", others.join("; ")));
    }
    page
}
