//! The report as a page: the totals, the flaky tests ranked, and the others apart.

use std::collections::BTreeMap;

use flakehost_core::{Analysis, LikelyCause, Score, Verdict, stats};

use super::Report;
use crate::words::{count, percent};
use crate::{Line, Page, Table, Tone};

/// How much of each list is shown. JSON and HTML have the rest.
const TESTS: usize = 25;
const SIGNATURES: usize = 3;
const SAMPLE_LINES: usize = 6;
const SAMPLE_COLUMNS: usize = 200;
const STRIP: usize = 20;

pub fn page(Report { analysis, interrupted, next }: &Report) -> Page {
    let mut page = Page::new();
    page.text(totals(analysis));
    flaky(&mut page, analysis);
    broken(&mut page, analysis);
    listed(&mut page, analysis, Verdict::Suspect, "Suspect: scattered failures, none on a revision that also passed");
    listed(&mut page, analysis, Verdict::Fixed, "Fixed: they failed, and now pass");
    crashes(&mut page, analysis);
    for note in
        notes(analysis).into_iter().chain(interrupted.then(|| "Interrupted: only the finished runs count.".into()))
    {
        page.text(note);
    }
    page.append(next.clone());
    page
}

fn totals(Analysis { summary, .. }: &Analysis) -> Line {
    let figure = |number: u64, word: &str, tone| {
        Line::new().toned(if number > 0 { tone } else { Tone::Plain }, format!("{number} {word}"))
    };
    (Line::new().toned(Tone::Strong, count(summary.runs, "run")).text(": "))
        .then(figure(summary.green_runs, "green", Tone::Good).text(", "))
        .then(figure(summary.crashed_runs, "crashed", Tone::Bad).text(". "))
        .then(Line::new().toned(Tone::Strong, count(summary.tests, "test")).text(": "))
        .then(figure(summary.flaky, "flaky", Tone::Warn).text(", "))
        .then(figure(summary.broken, "broken", Tone::Bad).text("."))
}

fn flaky(page: &mut Page, analysis: &Analysis) {
    let mut rows: Vec<Vec<&Score>> = Vec::new();
    let mut row_of_group = BTreeMap::new();
    for score in analysis.with_verdict(Verdict::Flaky) {
        let shared = score.group.map(|group| *row_of_group.entry(group).or_insert(rows.len()));
        match shared.and_then(|at| rows.get_mut(at)) {
            Some(row) => row.push(score),
            None => rows.push(vec![score]),
        }
    }
    if rows.is_empty() {
        return;
    }
    let mut table = Table::new(&["#", "Test", "Fails", "Rate (95%)", "Flips", "Latest"]).numeric(&[0, 2, 4]).eliding(1);
    let mut stories = Page::new();
    for (rank, row) in (1..).zip(&rows).take(TESTS) {
        let (score, others) = (row[0], &row[1..]);
        let more = if others.is_empty() { String::new() } else { format!(" +{}", others.len()) };
        let name = Line::new().code(&score.id).text(more);
        let fails = format!("{}/{}", score.failures, score.runs);
        let fails = if score.rate.is_some() { fails } else { score.failures.to_string() };
        table.row([
            rank.to_string().into(),
            name,
            fails.into(),
            rate(score),
            score.flips.to_string().into(),
            strip(score),
        ]);
        let mut story = Page::new();
        if !others.is_empty() {
            story.text("These always fail together with it, so they likely share its cause:");
            story.bullets(others.iter().take(TESTS).map(|other| Line::new().code(&other.id)));
            left_out(&mut story, others.len());
        }
        story.append(self::story(score));
        stories.details(Line::from(format!("{rank}. ")).code(&score.id), story);
    }
    page.heading(Line::new().toned(Tone::Warn, "Flaky").text(": they failed and passed on the same code")).table(table);
    left_out(page, rows.len());
    page.append(stories);
}

fn broken(page: &mut Page, analysis: &Analysis) {
    if analysis.summary.broken == 0 {
        return;
    }
    page.heading(Line::new().toned(Tone::Bad, "Broken").text(": they fail every time, so they are not flaky"));
    for score in analysis.with_verdict(Verdict::Broken).take(TESTS) {
        page.details(Line::new().code(&score.id).text(format!(" ({}/{})", score.failures, score.runs)), story(score));
    }
    left_out(page, analysis.summary.broken as usize);
}

fn listed(page: &mut Page, analysis: &Analysis, verdict: Verdict, heading: &str) {
    let scores: Vec<&Score> = analysis.with_verdict(verdict).collect();
    if !scores.is_empty() {
        let line = |score: &&Score| {
            Line::new().code(&score.id).text(format!(" failed {} of {}", score.failures, count(score.runs, "run")))
        };
        page.heading(heading).bullets(scores.iter().take(TESTS).map(line));
        left_out(page, scores.len());
    }
}

fn left_out(page: &mut Page, all: usize) {
    if all > TESTS {
        page.text(format!("And {} more; --json and --format html list them all.", all - TESTS));
    }
}

fn rate(score: &Score) -> Line {
    let Some((rate, [low, high])) = score.rate.zip(score.rate_interval) else {
        return Line::new().toned(Tone::Dim, "unknown");
    };
    let interval = format!(" ({}-{})", percent(low).trim_end_matches('%'), percent(high).trim_end_matches('%'));
    Line::from(percent(rate)).toned(Tone::Dim, interval)
}

fn strip(score: &Score) -> Line {
    let latest = &score.strip[score.strip.len().saturating_sub(STRIP)..];
    latest.chunk_by(|a, b| a == b).fold(Line::new(), |line, streak| match streak[0] {
        true => line.toned(Tone::Bad, "x".repeat(streak.len())),
        false => line.toned(Tone::Good, "·".repeat(streak.len())),
    })
}

/// One test's environments, cause, failures and command.
pub(super) fn story(score: &Score) -> Page {
    let mut page = Page::new();
    if score.environments.len() > 1 {
        let lines = score.environments.iter().take(TESTS).map(|at| {
            Line::from(format!("{} on ", at.verdict.as_str()))
                .code(&at.environment)
                .text(format!(": {}/{}", at.failures, at.runs))
        });
        page.bullets(lines);
    }
    if score.ci_failures > 0 {
        page.text(format!("It also failed in {}.", count(score.ci_failures, "scanned CI job")));
    }
    if let Some(cause) = score.cause.as_ref().filter(|cause| cause.confirmed || score.verdict != Verdict::Broken) {
        page.append(self::cause(cause, score.failures + score.ci_failures));
    }
    for group in score.signatures.iter().take(SIGNATURES) {
        let title = Line::from(count(group.failures, "failure"));
        let title = if score.signatures.len() > 1 { title.text(" like this") } else { title };
        page.text(
            group.output.iter().fold(title, |title, output| title.text(", the latest in ").code(output)).text(":"),
        );
        let lines =
            group.sample.as_deref().unwrap_or(group.signature.as_str()).lines().filter(|line| !line.trim().is_empty());
        let lines: Vec<&str> =
            lines.take(SAMPLE_LINES).map(|line| flakehost_plugin::text::cut(line, SAMPLE_COLUMNS)).collect();
        page.sample(&lines.join("\n"));
    }
    if score.signatures.len() > SIGNATURES {
        page.text(format!("And {}.", count(score.signatures.len() - SIGNATURES, "other signature")));
    }
    if let Some(repro) = &score.repro {
        page.text(if repro.starts_with("while ") { "Run it until it fails:" } else { "Make it fail:" }).command(repro);
    }
    page
}

fn cause(cause: &LikelyCause, failures: u64) -> Page {
    let mut page = Page::new();
    if cause.confirmed {
        page.text(
            Line::from("Cause, confirmed by experiment: ")
                .toned(Tone::Strong, &cause.category)
                .text(". ")
                .text(&cause.evidence),
        );
    } else {
        let support = format!(
            " ({} confidence, from {} of {}):",
            percent(cause.confidence),
            cause.supporting_runs,
            count(failures, "failure")
        );
        page.text(Line::from("Hypothesis: ").toned(Tone::Strong, &cause.category).text(support));
        page.sample(flakehost_plugin::text::cut(&cause.evidence, SAMPLE_COLUMNS));
    }
    if !cause.hint.is_empty() {
        page.text(format!("Fix: {}", cause.hint));
    }
    page
}

fn crashes(page: &mut Page, analysis: &Analysis) {
    let mut reasons = BTreeMap::<&str, (u64, Option<&str>)>::new();
    for run in analysis.runs.iter().map(|entry| &entry.run) {
        if let Some(reason) = &run.crash {
            let (times, output) = reasons.entry(reason).or_default();
            (*times, *output) = (*times + 1, run.output.as_deref().or(*output));
        }
    }
    if !reasons.is_empty() {
        let lines = reasons.iter().take(TESTS).map(|(reason, (times, output))| {
            let line = Line::from(format!(
                "{}: {}",
                count(*times, "run"),
                flakehost_plugin::text::cut(reason, SAMPLE_COLUMNS)
            ));
            output.iter().fold(line, |line, output| line.text(". See ").code(output))
        });
        page.heading(Line::new().toned(Tone::Bad, "Crashed").text(": the suite failed with no test to blame"))
            .bullets(lines);
        left_out(page, reasons.len());
    }
}

fn notes(Analysis { summary, tests, .. }: &Analysis) -> Vec<String> {
    let mut notes = Vec::new();
    if tests.is_empty() && summary.green_runs > 0 {
        let (runs, rate) = (summary.green_runs, percent(stats::ruled_out_above(summary.green_runs)));
        let verb = if runs == 1 { "rules" } else { "rule" };
        notes.push(format!("No test failed. {} {verb} out rates above {rate}.", count(runs, "clean run")));
    }
    if summary.unversioned_runs > 1 {
        notes.push(format!("{} runs name no revision, and were taken as one.", summary.unversioned_runs));
    }
    if summary.overlapped_runs > 0 {
        notes.push(format!("{} overlapped, which can itself make tests fail.", count(summary.overlapped_runs, "run")));
    }
    notes
}
