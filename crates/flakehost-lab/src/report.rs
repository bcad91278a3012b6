//! The result of `diagnose`: as a page, as the document `flakehost/diagnose/v1`, and as a note for the ledger.

use std::time::Duration;

use flakehost_core::{Diagnosis, Signature};
use flakehost_plugin::{TestId, text};
use flakehost_report::json::Json;
use flakehost_report::words::{count, duration};
use flakehost_report::{Document, Line, Page, Table, Tone, json_document};
use schemars::JsonSchema;
use serde::Serialize;

use crate::leaks::StateBody;
use crate::race::SiteBody;
use crate::{Confirmation, DetailedReport, Details, Factor, FactorResult, Findings, LeakedState, Race, Tally, Twice};

const NAMED_CULPRITS: usize = 5;
const SAMPLE_LINES: usize = 4;
const SAMPLE_COLUMNS: usize = 200;

/// The command to paste.
pub struct Repro {
    pub command: String,
    /// Whether it failed when it was tried.
    pub failed: bool,
}

pub struct Report {
    pub findings: Findings,
    /// For the first confirmation.
    pub repro: Option<Repro>,
    pub spent: Duration,
    /// What the user can do next.
    pub next: Page,
}

impl DetailedReport {
    /// As [`Report::diagnosis`], with the line or the state in its finding.
    pub fn diagnosis(&self) -> Option<Diagnosis> {
        self.report.diagnosis_with(&self.details)
    }
}

impl Details {
    fn confirmed_race(&self) -> Option<&Race> {
        self.race.as_ref().filter(|race| race.is_confirmed)
    }

    fn leaked(&self) -> Option<&LeakedState> {
        self.state.as_ref()?.as_ref().ok()
    }

    fn why_no_state(&self) -> Option<&str> {
        self.state.as_ref()?.as_ref().err().map(String::as_str)
    }

    /// The most exact finding that there is.
    fn finding(&self, test: &TestId, confirmation: &Confirmation) -> Line {
        let leaked = |state: &LeakedState| state.finding(test, &confirmation.culprits, named(confirmation, ""));
        let exact = self.confirmed_race().map(Race::finding).or_else(|| self.leaked().map(leaked));
        exact.unwrap_or_else(|| finding(confirmation))
    }

    fn hint(&self, confirmation: &Confirmation) -> Line {
        self.leaked().map_or_else(|| hint(confirmation).into(), |state| state.hint(&confirmation.culprits))
    }
}

impl Report {
    /// What is stored of a confirmed trigger.
    pub fn diagnosis(&self) -> Option<Diagnosis> {
        self.diagnosis_with(&Details::default())
    }

    fn diagnosis_with(&self, details: &Details) -> Option<Diagnosis> {
        let (confirmation, repro) = self.findings.proofs().next().zip(self.repro.as_ref())?;
        Some(Diagnosis {
            test: self.findings.test.clone(),
            at: jiff::Timestamp::now(),
            factor: confirmation.factor.name().into(),
            category: confirmation.factor.category().into(),
            finding: details.finding(&self.findings.test, confirmation).plain(),
            hint: details.hint(confirmation).plain(),
            culprits: confirmation.culprits.clone(),
            repro: flakehost_host::redact::secrets(&repro.command).into_owned(),
            trigger: confirmation.trigger.to_trigger(),
            signature: Some(Signature::of(&confirmation.failure)),
            failures: confirmation.triggered.failures,
            runs: confirmation.triggered.runs,
        })
    }

    fn confirmed(&self, page: &mut Page, confirmation: &Confirmation, details: &Details) {
        let Findings { test, rows, .. } = &self.findings;
        page.heading(
            Line::new().toned(Tone::Good, "Confirmed").text(format!(": {} triggers ", confirmation.factor)).code(test),
        );
        let (trigger, control) = (confirmation.trigger.label(), confirmation.control.label());
        let unchanged = rows.iter().filter(|row| row.factor.is_none() && row.label != trigger && row.label != control);
        let mut table = Table::new(&["Condition", "Fails"]).numeric(&[1]);
        unchanged.for_each(|row| table.row([row.label.as_str().into(), fails(row.tally)]));
        table.row([format!("{control} (control)").into(), fails(confirmation.controlled)]);
        table.row([trigger.into(), fails(confirmation.triggered)]);
        page.table(table).text(details.finding(test, confirmation));
        sample(page, confirmation.failure.message.as_deref());
        details.confirmed_race().inspect(|race| race.show(page));
        details.why_no_state().inspect(|reason| _ = page.text(format!("The state was not found: {reason}.")));
        for also in self.findings.proofs().skip(1) {
            page.text(
                Line::from(format!("Also confirmed, {} ({}): ", also.factor, also.triggered)).then(finding(also)),
            );
        }
        page.text(Line::from("Fix: ").then(details.hint(confirmation)));
        if let Some(Repro { command, .. }) = &self.repro {
            let words = match self.repro_failed() {
                Some(true) => "Make it fail:",
                Some(false) => "This should make it fail, but did not when it was tried:",
                None => "This should make it fail, but there was no time left to try it:",
            };
            page.text(words).command(command);
        }
    }

    /// None if the command was not tried to its end.
    fn repro_failed(&self) -> Option<bool> {
        let was_cut_short = self.findings.out_of_time || self.findings.interrupted;
        self.repro.as_ref().map(|repro| repro.failed).filter(|&failed| failed || !was_cut_short)
    }

    fn inconclusive(&self, page: &mut Page) {
        let Findings { test, rows, answers, other_failure, .. } = &self.findings;
        page.heading(Line::new().toned(Tone::Warn, "Inconclusive").text(": no trigger confirmed for ").code(test));
        let mut table = Table::new(&["Factor", "Condition", "Fails"]).numeric(&[2]);
        let mut rows: Vec<_> = rows.iter().collect();
        rows.sort_by_key(|row| row.factor);
        for row in rows {
            table.row([row.factor.map_or("", Factor::name).into(), row.label.as_str().into(), fails(row.tally)]);
        }
        page.table(table).text(self.summary());
        if let Some(other) = other_failure {
            page.text("Failures unlike the ledger's did not count; --any-signature counts them. One was:");
            sample(page, other.message.as_deref());
        }
        let ruled_out = self.factors(|answer| matches!(answer, FactorResult::RuledOut));
        let unfinished = self.factors(|answer| matches!(answer, FactorResult::Unfinished));
        for (words, factors) in [("Ruled out, as far as these runs show", ruled_out), ("Unfinished", unfinished)] {
            if !factors.is_empty() {
                page.text(format!("{words}: {}.", factors.join(", ")));
            }
        }
        let mut untried: Vec<(&str, Vec<&str>)> = Vec::new();
        for (factor, reason) in answers.iter().filter_map(not_tried) {
            match untried.iter_mut().find(|(known, _)| *known == reason) {
                Some((_, factors)) => factors.push(factor),
                None => untried.push((reason, vec![factor])),
            }
        }
        if !untried.is_empty() {
            let lines = untried.iter().map(|(reason, factors)| Line::from(format!("{}: {reason}", factors.join(", "))));
            page.text("Not tried:").bullets(lines);
        }
    }

    /// What the runs came to, when they confirmed nothing.
    fn summary(&self) -> &'static str {
        let Findings { rows, unchanged, .. } = &self.findings;
        let sum = |part: fn(Tally) -> u32| rows.iter().map(|row| part(row.tally)).sum::<u32>();
        match (sum(Tally::passes), sum(|tally| tally.runs)) {
            (_, 0) => "No run ended in time.",
            (0, _) => "It failed under every condition that was tried: it looks broken, not flaky.",
            (passes, runs) if passes == runs => "It never failed.",
            (1, _) if unchanged.first() == Some(&true) => {
                "It passed once and has failed since: it may leave something behind, outside the project or ignored by git."
            }
            _ => "It failed at times, but no condition was shown to make that more likely.",
        }
    }

    fn factors(&self, keep: fn(&FactorResult) -> bool) -> Vec<&'static str> {
        self.findings.answers.iter().filter(|(_, answer)| keep(answer)).map(|(factor, _)| factor.name()).collect()
    }
}

fn not_tried((factor, answer): &(Factor, FactorResult)) -> Option<(&'static str, &str)> {
    if let FactorResult::NotTried(reason) = answer { Some((factor.name(), reason)) } else { None }
}

fn fails(tally: Tally) -> Line {
    let others = if tally.other_failures > 0 { format!("({} unlike) ", tally.other_failures) } else { String::new() };
    Line::new().toned(Tone::Dim, others).toned(if tally.failures > 0 { Tone::Bad } else { Tone::Plain }, tally)
}

fn sample(page: &mut Page, message: Option<&str>) {
    let lines = message.into_iter().flat_map(str::lines).filter(|line| !line.trim().is_empty()).take(SAMPLE_LINES);
    let lines: Vec<&str> = lines.map(|line| text::cut(line, SAMPLE_COLUMNS)).collect();
    if !lines.is_empty() {
        page.message(&lines.join("\n"));
    }
}

fn needs_other_tests(confirmation: &Confirmation) -> bool {
    let Confirmation { factor, trigger, .. } = confirmation;
    *factor == Factor::Order
        && trigger.followers.is_none()
        && trigger.tests.as_ref().is_some_and(|tests| tests.len() == 1)
}

/// These words, and then the culprits.
fn named(confirmation: &Confirmation, start: &str) -> Line {
    let each = |line: Line, (at, test): (usize, &TestId)| line.text(if at > 0 { " and " } else { "" }).code(test);
    let more = confirmation.culprits.len().checked_sub(NAMED_CULPRITS).filter(|&more| more > 0);
    let line = confirmation.culprits.iter().take(NAMED_CULPRITS).enumerate().fold(Line::from(start), each);
    line.text(more.map(|more| format!(" and {more} more")).unwrap_or_default())
}

fn finding(confirmation: &Confirmation) -> Line {
    let (trigger, control) = (confirmation.trigger.label(), confirmation.control.label());
    let named = |start: &str| named(confirmation, start);
    let fails = if confirmation.triggered.passes() == 0 { "fails" } else { "often fails" };
    let passes = if confirmation.controlled.failures == 0 { "passes" } else { "fails less often" };
    let is_base = |condition: &crate::Condition| condition.changes().is_empty();
    match (confirmation.factor, confirmation.trigger.twice) {
        _ if confirmation.control.followers.is_some() => named("It fails alone: it needs ").text(" to run after it."),
        _ if confirmation.trigger.followers.is_some() => {
            named(&format!("It {passes} alone, and {fails} before ")).text(".")
        }
        _ if !confirmation.culprits.is_empty() && needs_other_tests(confirmation) => {
            named("It fails alone: it needs ").text(" to run first.")
        }
        _ if !confirmation.culprits.is_empty() => named(&format!("It {passes} alone, and {fails} after ")).text("."),
        (_, Some(Twice::InARow)) => format!("It {fails} when it is run twice in a row: it leaves files behind.").into(),
        (_, Some(Twice::InOneProcess)) => {
            format!("It {fails} when it is run twice in one process: it changes state that it relies on.").into()
        }
        (_, Some(_)) => format!("It {fails} when two copies run at once, and {passes} when they take turns.").into(),
        (Factor::Network, _) if confirmation.trigger.network == Some(false) => {
            format!("It {fails} when it can reach nothing but the processes that the command starts.").into()
        }
        (Factor::Order | Factor::Parallelism, _) => format!("It {fails} {trigger}, and {passes} {control}.").into(),
        _ if is_base(&confirmation.trigger) => format!("It {fails} as things are here, and {passes} {control}.").into(),
        _ if is_base(&confirmation.control) => format!("It {fails} {trigger}, and {passes} as things are here.").into(),
        _ => format!("It {fails} {trigger}, and {passes} {control}.").into(),
    }
}

fn hint(confirmation: &Confirmation) -> &'static str {
    if confirmation.trigger.followers.is_some() || confirmation.control.followers.is_some() {
        return "Look at the teardown of its class or file, which counts against whichever test runs last.";
    }
    if needs_other_tests(confirmation) {
        "Move the set-up that it relies on into a fixture of its own."
    } else {
        confirmation.factor.hint()
    }
}

impl Document for Report {
    fn page(&self) -> Page {
        self.page_with(&Details::default())
    }

    fn json(&self) -> String {
        self.json_with(&Details::default())
    }
}

impl Document for DetailedReport {
    fn page(&self) -> Page {
        self.report.page_with(&self.details)
    }

    fn json(&self) -> String {
        self.report.json_with(&self.details)
    }
}

impl Report {
    fn page_with(&self, details: &Details) -> Page {
        let race = details.race.as_ref();
        let (mut page, confirmation) = (Page::new(), self.findings.proofs().next());
        match confirmation {
            Some(confirmation) => self.confirmed(&mut page, confirmation, details),
            None => self.inconclusive(&mut page),
        }
        race.filter(|race| !race.is_confirmed).inspect(|race| race.show_unconfirmed(&mut page));
        let chance = confirmation
            .map(|confirmation| format!("; p = {:.0e}, under {:.0e}", confirmation.p_value, confirmation.threshold));
        let effort = format!(
            "{} in {}{}.",
            count(self.findings.starts, "start"),
            duration(self.spent),
            chance.unwrap_or_default()
        );
        page.text(Line::new().toned(Tone::Dim, effort)).append(self.next.clone());
        page
    }

    fn json_with(&self, details: &Details) -> String {
        let race = details.race.as_ref();
        let (findings, confirmation) = (&self.findings, self.findings.proofs().next());
        let found = confirmation.map(|confirmation| details.finding(&findings.test, confirmation));
        let conditions = findings.rows.iter().map(|row| ConditionBody::new(row.factor, row.label.clone(), row.tally));
        let untried = findings.answers.iter().filter_map(not_tried);
        Body {
            test: findings.test.as_str(),
            status: if confirmation.is_some() { "confirmed" } else { "inconclusive" },
            factor: confirmation.map(|confirmation| confirmation.factor.name()),
            culprits: confirmation.iter().flat_map(|confirmation| &confirmation.culprits).map(TestId::as_str).collect(),
            repro: self
                .repro
                .as_ref()
                .map(|repro| repro.command.as_str())
                .or(race.and_then(|race| race.repro.as_deref())),
            site: race.map(SiteBody::new),
            state: details.leaked().iter().flat_map(|state| &state.leaks).map(StateBody::new).collect(),
            state_not_found: details.why_no_state(),
            repro_failed: self.repro_failed(),
            invocations: findings.starts,
            search_invocations: confirmation.map_or(findings.starts, |confirmation| confirmation.search_starts),
            finding: found.map_or_else(|| self.summary().into(), |found| found.plain()),
            hint: confirmation.map(|confirmation| details.hint(confirmation).plain()),
            confirmed: findings.proofs().map(ProofBody::new).collect(),
            conditions: conditions.collect(),
            ruled_out: self.factors(|answer| matches!(answer, FactorResult::RuledOut)),
            unfinished: self.factors(|answer| matches!(answer, FactorResult::Unfinished)),
            not_tried: untried.map(|(factor, reason)| NotTriedBody { factor, reason }).collect(),
            seconds: self.spent.as_secs_f64(),
        }
        .to_json()
    }
}

/// The result of `diagnose`.
#[derive(Serialize, JsonSchema)]
struct Body<'a> {
    test: &'a str,
    /// `confirmed` or `inconclusive`.
    status: &'static str,
    factor: Option<&'static str>,
    /// The tests that pollute it, or that it needs before it.
    culprits: Vec<&'a str>,
    /// A shell command that fails nearly every time.
    repro: Option<&'a str>,
    /// Whether that command failed when it was tried.
    repro_failed: Option<bool>,
    /// The line at which a pause makes it fail. It is unconfirmed unless `factor` is `delay`.
    site: Option<SiteBody<'a>>,
    /// For `order` and `repeat`: what earlier tests leave behind, proved by putting it back.
    state: Vec<StateBody<'a>>,
    /// Why `state` is empty, if it was looked for.
    state_not_found: Option<&'a str>,
    /// How often the experiments started the test command.
    invocations: u32,
    /// How many of those starts came before the confirming runs.
    search_invocations: u32,
    finding: String,
    hint: Option<String>,
    /// The evidence for `factor`, and for any other that was confirmed.
    confirmed: Vec<ProofBody>,
    /// Every run, by condition.
    conditions: Vec<ConditionBody>,
    ruled_out: Vec<&'static str>,
    /// Factors that the budget or Ctrl-C cut short.
    unfinished: Vec<&'static str>,
    not_tried: Vec<NotTriedBody<'a>>,
    seconds: f64,
}

json_document!(Body<'_>, "diagnose");

#[derive(Serialize, JsonSchema)]
struct ProofBody {
    factor: &'static str,
    trigger: ConditionBody,
    control: ConditionBody,
    signature: String,
    p_value: f64,
    /// What the p-value had to be under, after the correction for the number of factors.
    threshold: f64,
}

impl ProofBody {
    fn new(confirmation: &Confirmation) -> Self {
        Self {
            factor: confirmation.factor.name(),
            trigger: ConditionBody::new(
                Some(confirmation.factor),
                confirmation.trigger.label(),
                confirmation.triggered,
            ),
            control: ConditionBody::new(
                Some(confirmation.factor),
                confirmation.control.label(),
                confirmation.controlled,
            ),
            signature: Signature::of(&confirmation.failure).to_string(),
            p_value: confirmation.p_value,
            threshold: confirmation.threshold,
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct ConditionBody {
    /// Null when nothing was changed.
    factor: Option<&'static str>,
    condition: String,
    runs: u32,
    failures: u32,
    /// Failures with another signature than the ledger's.
    other_failures: u32,
}

impl ConditionBody {
    fn new(factor: Option<Factor>, condition: String, Tally { runs, failures, other_failures }: Tally) -> Self {
        Self { factor: factor.map(Factor::name), condition, runs, failures, other_failures }
    }
}

#[derive(Serialize, JsonSchema)]
struct NotTriedBody<'a> {
    factor: &'static str,
    reason: &'a str,
}
