//! The report as a page: the totals, the flaky tests ranked, and the others apart.

use flakehost_core::{Analysis, CrashGroup, Score, Verdict};

use super::details::{self, SAMPLE_COLUMNS};
use super::{Report, Shaken};
use crate::words::{count, interval, moment, percent};
use crate::{Line, Page, Table, Tone};

/// How much of each list is shown. JSON and HTML have the rest.
const TESTS: usize = 25;
const STRIP: usize = 20;

pub fn page(report: &Report) -> Page {
    let (mut page, analysis) = (Page::new(), report.analysis);
    page.text(totals(report));
    flaky(&mut page, report);
    broken(&mut page, report);
    listed(&mut page, analysis, Verdict::Suspect, "Suspect: scattered failures, none on a revision that also passed");
    listed(&mut page, analysis, Verdict::Fixed, "Fixed: they failed, and now pass");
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

fn totals(Report { analysis: Analysis { summary, .. }, shaken, .. }: &Report) -> Line {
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
}

fn flaky(page: &mut Page, Report { analysis, care: rules_of, .. }: &Report) {
    let rows = analysis.flaky_groups();
    if rows.is_empty() {
        return;
    }
    let mut table = Table::new(&["#", "Test", "Fails", "Rate (95%)", "Flips", "Latest"]).numeric(&[0, 2, 4]).eliding(1);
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
            score.flips.to_string().into(),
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
    if analysis.summary.broken == 0 {
        return;
    }
    page.heading(
        Line::new().toned(Tone::Bad, "Broken").text(": they fail every time on the latest code, so they are not flaky"),
    );
    for score in analysis.with_verdict(Verdict::Broken).take(TESTS) {
        page.details(failure_count(score), details::brief(score, &rules_of(score)));
    }
    left_out(page, analysis.summary.broken as usize);
}

fn listed(page: &mut Page, analysis: &Analysis, verdict: Verdict, heading: &str) {
    let scores: Vec<&Score> = analysis.with_verdict(verdict).collect();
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
pub fn caveats(Report { analysis: Analysis { summary, .. }, interrupted, since, .. }: &Report) -> Vec<String> {
    let mut notes = Vec::from_iter(since.map(|since| format!("Only runs since {} UTC count.", moment(since))));
    if summary.unversioned_runs > 1 {
        notes.push(format!("{} runs name no revision, and were taken as one.", summary.unversioned_runs));
    }
    if summary.overlapped_runs > 0 {
        notes.push(format!("{} overlapped, which can itself make tests fail.", count(summary.overlapped_runs, "run")));
    }
    notes.extend(interrupted.then(|| "Interrupted: only the finished runs count.".into()));
    notes
}
