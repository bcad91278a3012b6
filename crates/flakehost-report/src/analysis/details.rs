//! Formats the details of one test: its verdict, its likely cause, how it failed and how to make it fail.

use flakehost_core::{Activity, Analysis, FailedRunResult, Run, Score, Verdict, stats};
use flakehost_plugin::text::cut;

use super::{Only, OwnerAndRules, Report, origin};
use crate::words::{count, interval, moment, percent};
use crate::{Line, Page, Table, Tone};

pub const SAMPLE_COLUMNS: usize = 200;
const ENVIRONMENTS: usize = 25;
const BRIEF_ENVIRONMENTS: usize = 4;
const LATEST_FAILURES: usize = 5;

/// How many signatures are shown, and how many lines of each.
#[derive(Clone, Copy)]
struct Depth {
    signatures: usize,
    lines: usize,
}

const BRIEF: Depth = Depth { signatures: 3, lines: 6 };
const FULL: Depth = Depth { signatures: 10, lines: 20 };

/// The page of `analyze --test`.
pub fn page(report: &Report, only: &Only) -> Page {
    let mut page = Page::new();
    let score = report.tests().next();
    if score.is_none() {
        page.heading(Line::new().code(&only.id));
    }
    match score {
        Some(score) => _ = page.append(story(report, score)),
        None if only.runs == 0 => _ = page.text("It never failed, but no run names it as passed: it may be skipped."),
        None => {
            _ = page
                .text(Line::new().toned(Tone::Good, "Stable").text(": it never failed. ").text(ruled_out(only.runs)))
        }
    }
    for note in super::page::caveats(report) {
        page.text(note);
    }
    page.append(report.next.clone());
    page
}

pub fn story(report: &Report, score: &Score) -> Page {
    let mut page = Page::new();
    page.heading(Line::new().code(&score.id)).append(overview(score, &(report.care)(score)));
    page.text(Line::from("Latest: ").then(strip(&score.strip)));
    for (title, section) in sections(report.analysis, score) {
        page.heading(title).append(section);
    }
    page
}

/// What has become of a test lately, where that differs from its whole record.
pub fn lately(score: &Score) -> Line {
    let recent = score.recent;
    match (score.activity, &score.likely_successor) {
        (Activity::Gone, Some(new)) => {
            let line = Line::from(" It is gone from the suite. If it is now ").code(new).text(", say so with ");
            line.code("flakehost ledger rename OLD NEW").text(".")
        }
        (Activity::Gone, None) => " It is gone from the suite.".into(),
        (Activity::Quiet, _) => {
            format!(" It is quiet: {} since rule out that rate.", count(recent.clean_runs, "clean run")).into()
        }
        _ if score.rate.is_some() && recent.runs < score.runs => {
            format!(" Lately it failed {} of {}.", recent.failures, recent.runs).into()
        }
        _ => Line::new(),
    }
}

/// The failure rates that so many clean runs rule out.
pub fn ruled_out(runs: u64) -> String {
    let verb = if runs == 1 { "rules" } else { "rule" };
    format!("{} {verb} out rates above {}.", count(runs, "clean run"), percent(stats::ruled_out_above(runs)))
}

/// A verdict's name, and what it means.
fn verdict(verdict: Verdict) -> Line {
    let (tone, name, meaning) = match verdict {
        Verdict::Flaky => (Tone::Warn, "Flaky", "it failed and passed on the same code"),
        Verdict::Broken => (Tone::Bad, "Broken", "it fails every time on the latest code, so it is not flaky"),
        Verdict::Suspect => (Tone::Warn, "Suspect", "it fails now and then, but never passed on the same code"),
        Verdict::Fixed => (Tone::Good, "Fixed", "it failed, and now passes"),
        _ => (Tone::Good, "Stable", "it never failed"),
    };
    Line::new().toned(tone, name).text(format!(": {meaning}."))
}

/// The verdict, the figures, the owner and the rules.
pub fn overview(score: &Score, rules: &OwnerAndRules) -> Page {
    let figures = match score.rate.zip(score.rate_interval) {
        Some((rate, ends)) => format!(
            " It failed {} of {}, or {} (95% interval {}%), with {}.",
            score.failures,
            count(score.runs, "run"),
            percent(rate),
            interval(ends),
            count(score.flips, "flip")
        ),
        None => format!(" It failed {} in scanned CI jobs, which give no rate.", count(score.failures, "time")),
    };
    let mut page = Page::new();
    page.text(verdict(score.verdict).text(figures).then(lately(score))).append(owner_and_rules(rules));
    page
}

fn owner_and_rules(rules: &OwnerAndRules) -> Page {
    let owner = rules.owner.iter().fold(Line::new(), |line, owner| line.text("Owner: ").code(owner).text(". "));
    let line = match &rules.quarantine {
        _ if rules.never_flaky => owner.text("Listed as never flaky, so no failure is excused."),
        Some(entry) => {
            let state = match entry.expires {
                Some(day) if rules.expired => format!("Its quarantine expired on {day}"),
                Some(day) => format!("Quarantined until {day}"),
                None => "Quarantined".into(),
            };
            let reason = entry.reason.trim().trim_end_matches('.');
            owner.text(if reason.is_empty() { format!("{state}.") } else { format!("{state}: {reason}.") })
        }
        None => owner,
    };
    let mut page = Page::new();
    if !line.plain().is_empty() {
        page.text(line);
    }
    page
}

/// A mark for each attempt: `x` for a failure.
pub fn strip(attempts: &[bool]) -> Line {
    attempts.chunk_by(|a, b| a == b).fold(Line::new(), |line, streak| match streak[0] {
        true => line.toned(Tone::Bad, "x".repeat(streak.len())),
        false => line.toned(Tone::Good, "·".repeat(streak.len())),
    })
}

/// The details that are shown under a test in the ranking.
pub fn brief(score: &Score, rules: &OwnerAndRules) -> Page {
    let mut page = owner_and_rules(rules);
    if score.environments.len() > 1 {
        let mut places = score.environments_worst_first().into_iter().take(BRIEF_ENVIRONMENTS).map(|place| {
            let words = Line::from(format!("{} on ", place.verdict.as_str())).code(&place.environment);
            words.text(format!(" ({})", fails(score, place.failures, place.runs)))
        });
        let first = Line::from("It is ").then(places.next().unwrap_or_default());
        let line = places.fold(first, |line, place| line.text("; ").then(place));
        page.text(match score.environments.len().saturating_sub(BRIEF_ENVIRONMENTS) {
            0 => line.text("."),
            more => line.text(format!("; and ran in {more} more.")),
        });
    }
    let first_line = score.signatures.first().and_then(|group| group.sample.as_deref()?.lines().next());
    page.append(ci_failures(score))
        .append(signatures(score, BRIEF))
        .append(cause(score, first_line))
        .append(origin::brief(score))
        .append(repro(score));
    page
}

/// The sections of the full details, each with its title. Empty ones are left out.
pub fn sections(analysis: &Analysis, score: &Score) -> Vec<(&'static str, Page)> {
    let mut sections = vec![
        ("Cause", cause(score, None)),
        ("Origin", origin::section(score)),
        ("Signatures", signatures(score, FULL)),
        ("Reproduce", repro(score)),
        ("Failed runs", failed_runs(analysis, score)),
        ("Environments", environments(score)),
        ("Fails together with", failing_together(analysis, score)),
    ];
    sections.retain(|(_, page)| !page.blocks.is_empty());
    sections
}

fn ci_failures(score: &Score) -> Page {
    let mut page = Page::new();
    if score.ci_failures > 0 {
        page.text(format!("It also failed in {}.", count(score.ci_failures, "scanned CI job")));
    }
    page
}

/// The line that a hypothesis rests on is quoted, unless it is the one just `shown`.
fn cause(score: &Score, shown: Option<&str>) -> Page {
    let mut page = Page::new();
    let Some(cause) = score.relevant_cause() else { return page };
    if cause.confirmed {
        let line = Line::from("Confirmed by experiment: ").toned(Tone::Strong, &cause.category);
        page.text(line.text(". ").text(&cause.evidence));
    } else {
        let support = format!(
            " ({} confidence, from {} of {})",
            percent(cause.confidence),
            cause.supporting_runs,
            count(score.all_failures(), "failure")
        );
        let line = Line::from("Hypothesis: ").toned(Tone::Strong, &cause.category).text(support);
        match shown {
            Some(shown) if shown.trim() == cause.evidence.trim() => page.text(line.text(".")),
            _ => page.text(line.text(":")).message(cut(&cause.evidence, SAMPLE_COLUMNS)),
        };
    }
    if !cause.hint.is_empty() {
        page.text(format!("Fix: {}", cause.hint));
    }
    page
}

fn signatures(score: &Score, depth: Depth) -> Page {
    let mut page = Page::new();
    for group in score.signatures.iter().take(depth.signatures) {
        let title = Line::from(count(group.failures, "failure"));
        let title = if score.signatures.len() > 1 { title.text(" like this") } else { title };
        let lead = if group.failures > 1 { ", the latest in " } else { ", in " };
        page.text(group.output.iter().fold(title, |title, at| title.text(lead).then(output(at))).text(":"));
        let lines = group.sample.as_deref().unwrap_or(group.signature.as_str()).lines();
        let lines = lines.filter(|line| !line.trim().is_empty()).take(depth.lines);
        page.message(&lines.map(|line| cut(line, SAMPLE_COLUMNS)).collect::<Vec<_>>().join("\n"));
    }
    if score.signatures.len() > depth.signatures {
        page.text(format!("And {}.", count(score.signatures.len() - depth.signatures, "other signature")));
    }
    page
}

/// The path or address of a run's output.
pub fn output(place: &str) -> Line {
    let link = Line::new().link(place, place);
    if link.is_link() { link } else { Line::new().code(place) }
}

fn repro(score: &Score) -> Page {
    let mut page = Page::new();
    if let Some(repro) = &score.repro {
        page.text(if score.repro_is_a_loop() { "Run it until it fails:" } else { "Make it fail:" }).command(repro);
    }
    if let Some(command) = &score.pulled_repro {
        page.text("A pulled diagnosis gives this command. Anyone who can push can have written it, so read it first:");
        page.sample(command);
    }
    page
}

/// The latest runs in which it failed, and the first.
fn failed_runs(analysis: &Analysis, score: &Score) -> Page {
    let shown: Vec<usize> = score.failed_runs.iter().rev().take(LATEST_FAILURES).copied().collect();
    let run = |at: usize| &analysis.runs[at].run;
    let when = |at: usize| run(at).started.map_or_else(|| format!("run {}", at + 1), moment);
    let revision = |Run { revision, .. }: &Run| match revision {
        Some(revision) => Line::new().code(revision),
        None => Line::new().toned(Tone::Dim, "unknown"),
    };
    let mut table = Table::new(&["When (UTC)", "Revision", "Result", "Output"]).eliding(3);
    for &at in &shown {
        let result = match analysis.failed_run_result(score, at) {
            FailedRunResult::PassedOnRetry => Line::new().toned(Tone::Warn, "passed on retry"),
            FailedRunResult::Flaked => Line::new().toned(Tone::Warn, "flaked"),
            _ => Line::new().toned(Tone::Bad, "failed"),
        };
        table.row([
            when(at).into(),
            revision(run(at)),
            result,
            run(at).output.as_deref().map(output).unwrap_or_default(),
        ]);
    }
    let mut page = Page::new();
    page.table(table);
    if let Some(&first) = score.failed_runs.first().filter(|_| score.failed_runs.len() > shown.len()) {
        let earlier = count(score.failed_runs.len() - shown.len(), "earlier run");
        let line = Line::from(format!("And {earlier}. The first: {}", when(first)));
        page.text(run(first).revision.iter().fold(line, |line, revision| line.text(", on ").code(revision)).text("."));
    }
    page.append(ci_failures(score));
    page
}

/// `3/10`, or `3` when the evidence has no denominator.
pub fn fails(score: &Score, failures: u64, runs: u64) -> String {
    if score.rate.is_some() { format!("{failures}/{runs}") } else { failures.to_string() }
}

fn environments(score: &Score) -> Page {
    let mut table = Table::new(&["Environment", "Verdict", "Fails"]).numeric(&[2]);
    let places = score.environments_worst_first();
    for place in places.iter().take(ENVIRONMENTS) {
        let fails = fails(score, place.failures, place.runs);
        table.row([Line::new().code(&place.environment), place.verdict.as_str().into(), fails.into()]);
    }
    let mut page = Page::new();
    page.table(table);
    if places.len() > ENVIRONMENTS {
        page.text(format!("And {} more.", places.len() - ENVIRONMENTS));
    }
    page
}

fn failing_together(analysis: &Analysis, score: &Score) -> Page {
    const SHOWN: usize = 10;
    let mut page = Page::new();
    let mut others = analysis.failing_with(score);
    page.bullets(others.by_ref().take(SHOWN).map(|other| Line::new().code(&other.id)));
    if let more @ 1.. = others.count() {
        page.text(format!("And {more} more."));
    }
    page
}
