//! The report as a page: the totals, the flaky tests ranked, and the others apart.

use flakehost_core::{Activity, Analysis, CrashGroup, Score, Verdict};

use super::details::{self, SAMPLE_COLUMNS};
use super::{Report, Shaken, comparison};
use crate::words::{count, interval, moment, percent};
use crate::{Line, Page, Table, Tone};

/// How much of each list is shown. JSON and HTML have the rest.
const TESTS: usize = 25;
const STRIP: usize = 20;

pub fn page(report: &Report) -> Page {
    let (mut page, analysis) = (Page::new(), report.analysis);
    page.text(totals(report));
    page.append(analysis.comparison.as_ref().map(comparison::page).unwrap_or_default());
    flaky(&mut page, report);
    broken(&mut page, report);
    listed(&mut page, analysis, Verdict::Suspect, "Suspect: scattered failures, none on a revision that also passed");
    listed(&mut page, analysis, Verdict::Fixed, "Fixed: they failed, and now pass");
    inactive(&mut page, analysis, Activity::Quiet, "Quiet: clean for long enough to rule out their old rate");
    inactive(&mut page, analysis, Activity::Gone, "Gone: the suite no longer has them");
    page.append(closing(report));
    page
}

/// All that follows the tests: crashes, caveats and the next step.
pub fn closing(report: &Report) -> Page {
    let (mut page, analysis) = (Page::new(), report.analysis);
    crashes(&mut page, analysis);
    page.append(report.shaken.as_ref().map(Shaken::page).unwrap_or_default());
    if let Some(runs) = analysis.clean_runs() {
        page.text(format!("No test failed. {}", details::ruled_out(runs)));
    }
    for note in caveats(report) {
        page.text(note);
    }
    page.append(report.next.clone());
    page
}

fn totals(Report { analysis: analysis @ Analysis { summary, .. }, shaken, .. }: &Report) -> Line {
    let inactive =
        [Activity::Quiet, Activity::Gone].map(|activity| (analysis.flaky_or_broken(activity), activity.as_str()));
    let inactive = inactive.iter().filter(|(tests, _)| *tests > 0).map(|(tests, word)| format!("{tests} {word}"));
    let inactive =
        inactive.reduce(|a, b| format!("{a}, {b}")).map(|words| format!(" Of those: {words}.")).unwrap_or_default();
    let figure = |number: u64, word: &str, tone| {
        Line::new().toned(if number > 0 { tone } else { Tone::Plain }, format!("{number} {word}"))
    };
    let shaken = shaken.as_ref().map_or(0, |shaken| shaken.runs.len() as u64);
    let plain = if shaken > 0 { format!(", {shaken} shaken and {} plain. Plain: ", summary.runs) } else { ": ".into() };
    (Line::new().toned(Tone::Strong, count(summary.runs + shaken, "run")).text(plain))
        .then(figure(summary.green_runs, "green", Tone::Good).text(", "))
        .then(figure(summary.crashed_runs, "crashed", Tone::Bad).text(". "))
        .then(Line::new().toned(Tone::Strong, count(summary.tests, "test")).text(": "))
        .then(figure(summary.flaky, "flaky", Tone::Warn).text(", "))
        .then(figure(summary.broken, "broken", Tone::Bad).text("."))
        .text(inactive)
}

fn flaky(page: &mut Page, Report { analysis, care: rules_of, .. }: &Report) {
    let mut rows = analysis.flaky_groups();
    rows.retain(|row| row[0].activity == Activity::Active);
    if rows.is_empty() {
        return;
    }
    // The ranking is by what happened lately, so that is shown where it differs.
    let has_aged = rows.iter().take(TESTS).any(|row| row[0].recent.runs < row[0].runs);
    let headers = ["#", "Test", "Fails", "Rate (95%)", if has_aged { "Lately" } else { "Flips" }, "Latest"];
    let mut table = Table::new(&headers).numeric(&[0, 2, 4]).eliding(1);
    let mut all_details = Page::new();
    for (rank, row) in (1..).zip(&rows).take(TESTS) {
        let (score, others) = (row[0], &row[1..]);
        let more = if others.is_empty() { String::new() } else { format!(" +{}", others.len()) };
        let name = Line::new().code(&score.id).text(more);
        let fails = details::fails(score, score.failures, score.runs);
        table.row([
            rank.to_string().into(),
            name,
            fails.into(),
            rate(score),
            if has_aged {
                details::fails(score, score.recent.failures, score.recent.runs)
            } else {
                score.flips.to_string()
            }
            .into(),
            details::strip(&score.strip[score.strip.len().saturating_sub(STRIP)..]),
        ]);
        let mut inside = Page::new();
        if !others.is_empty() {
            inside.text("These always fail together with it, so they likely share its cause:");
            inside.bullets(others.iter().take(TESTS).map(|other| Line::new().code(&other.id)));
            left_out(&mut inside, others.len());
        }
        inside.append(details::brief(score, &rules_of(score)));
        all_details.details(Line::from(format!("{rank}. ")).code(&score.id), inside);
    }
    page.heading(Line::new().toned(Tone::Warn, "Flaky").text(": they failed and passed on the same code")).table(table);
    left_out(page, rows.len());
    page.append(all_details);
}

fn broken(page: &mut Page, Report { analysis, care: rules_of, .. }: &Report) {
    let scores = active(analysis, Verdict::Broken);
    if scores.is_empty() {
        return;
    }
    page.heading(
        Line::new().toned(Tone::Bad, "Broken").text(": they fail every time on the latest code, so they are not flaky"),
    );
    for score in scores.iter().take(TESTS) {
        page.details(failure_count(score), details::brief(score, &rules_of(score)));
    }
    left_out(page, scores.len());
}

fn active<'a>(analysis: &'a Analysis, verdict: Verdict) -> Vec<&'a Score> {
    analysis.with_verdict(verdict).filter(|score| score.activity == Activity::Active).collect()
}

fn inactive(page: &mut Page, analysis: &Analysis, activity: Activity, heading: &str) {
    let scores: Vec<&Score> = analysis.tests.iter().filter(|score| score.activity == activity).collect();
    let line = |score: &&Score| {
        let line = failure_count(score).text(format!(" ({})", score.verdict.as_str()));
        match &score.likely_successor {
            Some(new) => line.text(". Is it now ").code(new).text("?"),
            None if activity == Activity::Quiet => {
                line.text(format!(", and has passed its last {}", score.recent.clean_runs))
            }
            None => line,
        }
    };
    if !scores.is_empty() {
        page.heading(heading).bullets(scores.iter().take(TESTS).map(line));
        left_out(page, scores.len());
    }
}

fn listed(page: &mut Page, analysis: &Analysis, verdict: Verdict, heading: &str) {
    let scores = active(analysis, verdict);
    if !scores.is_empty() {
        page.heading(heading).bullets(scores.iter().take(TESTS).map(|score| failure_count(score)));
        left_out(page, scores.len());
    }
}

fn failure_count(score: &Score) -> Line {
    Line::new().code(&score.id).text(match score.rate {
        Some(_) => format!(" failed {} of {}", score.failures, count(score.runs, "run")),
        None => format!(" failed {}", count(score.failures, "time")),
    })
}

fn left_out(page: &mut Page, all: usize) {
    if all > TESTS {
        page.text(format!("And {} more; --json and --format html have the rest.", all - TESTS));
    }
}

fn rate(score: &Score) -> Line {
    let Some((rate, ends)) = score.rate.zip(score.rate_interval) else {
        return Line::new().toned(Tone::Dim, "unknown");
    };
    Line::from(percent(rate)).toned(Tone::Dim, format!(" ({})", interval(ends)))
}

fn crashes(page: &mut Page, analysis: &Analysis) {
    let reasons = analysis.crash_groups();
    if !reasons.is_empty() {
        let lines = reasons.iter().take(TESTS).map(|CrashGroup { reason, runs, output, .. }| {
            let line =
                Line::from(format!("{}: {}", count(*runs, "run"), flakehost_plugin::text::cut(reason, SAMPLE_COLUMNS)));
            output.iter().fold(line, |line, output| line.text(". See ").then(details::output(output)))
        });
        page.heading(Line::new().toned(Tone::Bad, "Crashed").text(": the suite failed with no test to blame"))
            .bullets(lines);
        left_out(page, reasons.len());
    }
}

/// What limits the evidence.
pub fn caveats(
    Report { analysis: Analysis { summary, left_out, .. }, interrupted, since, .. }: &Report,
) -> Vec<String> {
    let mut notes = Vec::from_iter(since.map(|since| format!("Only runs since {} UTC count.", moment(since))));
    if left_out.on_other_branches > 0 {
        let runs = count(left_out.on_other_branches, "run");
        notes.push(format!("Left out: {runs} on other branches. --branch NAME counts one of those."));
    }
    if left_out.on_other_machines > 0 {
        let runs = count(left_out.on_other_machines, "run");
        notes.push(format!("Left out: {runs} that others made outside CI. --all-runs counts them."));
    }
    if summary.unversioned_runs > 1 {
        notes.push(format!("{} runs name no revision, and were taken as one.", summary.unversioned_runs));
    }
    if summary.overlapped_runs > 0 {
        notes.push(format!("{} overlapped, which can itself make tests fail.", count(summary.overlapped_runs, "run")));
    }
    notes.extend(interrupted.then(|| "Interrupted: only the finished runs count.".into()));
    notes
}
