//! The report as one HTML file that loads nothing. All text is formatted here; the script only lays it out.

mod heat;
mod trend;

use askama::Template;
use base64::Engine;
use flakehost_core::{Activity, Score, Summary};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{OwnerAndRules, Report, comparison, details, page};
use crate::page::html::finish;
use crate::words::{count, interval, moment, percent};
use crate::{Document, Page, printable};
use heat::Heat;
use trend::Trend;

const SCRIPT: &str = concat!(
    "'use strict';\n",
    include_str!("../../../templates/dom.js"),
    include_str!("../../../templates/heat.js"),
    include_str!("../../../templates/table.js"),
);

/// How many tests are listed, worst verdict first. It keeps the file to a size that a browser opens at once.
const TESTS: usize = 5000;

#[derive(Template)]
#[template(path = "report.html")]
struct View<'a> {
    summary: &'a Summary,
    /// The runs' dates and environments.
    scope: String,
    trend: Trend,
    stories: Vec<Details>,
    /// Markup, as are `plain` and each test's details.
    notes: String,
    /// The comparison with the period before, as markup.
    changes: String,
    /// The text report, for a viewer that runs no script.
    plain: String,
    data: String,
    script: &'static str,
    /// For the Content Security Policy, which allows only that script.
    script_hash: String,
}

struct Details {
    overview: String,
    sections: Vec<(&'static str, String)>,
}

/// What the script reads. templates/data.d.ts declares the same.
#[derive(Serialize)]
struct Data<'a> {
    rows: Vec<Row<'a>>,
    columns: Vec<heat::Column>,
    /// Whether the one row is to be shown open.
    only: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    id: String,
    verdict: &'static str,
    /// `quiet` or `gone`.
    activity: Option<&'static str>,
    failures: u64,
    /// None, as the rate is, when the evidence has no denominator.
    runs: Option<u64>,
    rate: Option<f64>,
    rate_text: String,
    interval: Option<String>,
    flips: u64,
    cause: Option<&'a str>,
    confirmed: bool,
    owner: Option<String>,
    /// `quarantined`, `quarantine expired` or `never flaky`.
    rule: Option<&'static str>,
    cells: Vec<heat::Stretch>,
}

pub fn html(report: &Report) -> String {
    let analysis = report.analysis;
    let mut listed: Vec<&Score> = report.tests().collect();
    listed.sort_by_key(|score| (score.activity, std::cmp::Reverse(score.verdict)));
    let heat = Heat::new(analysis);
    let (rows, stories): (Vec<Row>, Vec<Details>) = (listed.iter().take(TESTS))
        .map(|score| {
            let rules = (report.care)(score);
            let sections = details::sections(analysis, score).into_iter();
            let sections = sections.map(|(title, page)| (title, page.html_fragment())).collect();
            let inside = Details { overview: details::overview(score, &rules).html_fragment(), sections };
            (row(score, rules, &heat), inside)
        })
        .unzip();

    let mut notes = Page::new();
    if let left_out @ 1.. = listed.len() - rows.len() {
        notes.text(format!("And {} that failed; --json lists them all.", count(left_out, "more test")));
    }
    notes.append(page::closing(report));
    let data = Data { rows, columns: heat.columns(), only: report.only.is_some() };
    let data = serde_json::to_string(&data).expect("the data has only string keys");
    let view = View {
        summary: &analysis.summary,
        scope: scope(report),
        trend: Trend::of(&analysis.run_costs()),
        stories,
        notes: notes.html_fragment(),
        changes: analysis.comparison.as_ref().map(|found| comparison::page(found).html_fragment()).unwrap_or_default(),
        plain: report.page().html_fragment(),
        // No name can end the element that holds the data.
        data: crate::json::finish(&data).replace('<', r"\u003c"),
        script: SCRIPT,
        script_hash: base64::prelude::BASE64_STANDARD.encode(Sha256::digest(SCRIPT)),
    };
    finish(&view)
}

fn row<'a>(score: &'a Score, rules: OwnerAndRules, heat: &Heat) -> Row<'a> {
    let cause = score.relevant_cause();
    Row {
        id: printable(score.id.as_str()).into_owned(),
        verdict: score.verdict.as_str(),
        activity: (score.activity != Activity::Active).then(|| score.activity.as_str()),
        failures: score.failures,
        runs: score.rate.map(|_| score.runs),
        rate: score.rate,
        rate_text: score.rate.map_or_else(|| "unknown".into(), percent),
        interval: score.rate_interval.map(interval),
        flips: score.flips,
        cause: cause.map(|cause| cause.category.as_str()),
        confirmed: cause.is_some_and(|cause| cause.confirmed),
        owner: rules.owner.as_deref().map(|owner| printable(owner).into_owned()),
        rule: match rules.quarantine {
            _ if rules.never_flaky => Some("never flaky"),
            Some(_) if rules.expired => Some("quarantine expired"),
            Some(_) => Some("quarantined"),
            None => None,
        },
        cells: heat.cells(score),
    }
}

fn scope(Report { analysis, .. }: &Report) -> String {
    let runs = || analysis.runs.iter().map(|entry| &entry.run);
    let environments: std::collections::HashSet<_> = runs().map(|run| &run.environment).collect();
    let mut times = runs().filter_map(|run| run.started).map(moment);
    let period = times.next().map(|first| match times.next_back().filter(|last| *last != first) {
        Some(last) => format!("{first} to {last} UTC"),
        None => format!("{first} UTC"),
    });
    let place = match Vec::from_iter(environments).as_slice() {
        [one] if **one == Default::default() => None,
        [one] => Some(printable(&one.to_string()).into_owned()),
        all => Some(count(all.len(), "environment")),
    };
    let size = format!("{} of {}", count(analysis.summary.runs, "run"), count(analysis.summary.tests, "test"));
    [Some(size), period, place].into_iter().flatten().collect::<Vec<_>>().join(" · ")
}
