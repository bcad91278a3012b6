//! What `verify` found, in a sentence.

use flakehost_core::Environment;
use flakehost_plugin::TestId;
use flakehost_report::json::Json;
use flakehost_report::words::{count, percent};
use flakehost_report::{Document, Line, Page, Tone, json_document};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Ending, Setting, Target};

const MESSAGE_LINES: usize = 6;

pub struct Verdict {
    pub test: TestId,
    pub target: Target,
    pub confidence: f64,
    pub setting: Setting,
    pub clean_runs: u64,
    pub ending: Ending,
    /// What the user can do next.
    pub next: Page,
}

/// A verdict, with where its rate was measured.
pub struct Measured {
    verdict: Verdict,
    in_ci: Option<Environment>,
}

/// Whether a fix holds.
#[derive(Serialize, JsonSchema)]
struct Body<'a> {
    test: &'a str,
    /// `fixed`, `failed`, `not-run`, `crashed` or `interrupted`.
    status: &'static str,
    clean_runs: u64,
    /// The clean runs that give `confidence`.
    needed_runs: u64,
    confidence: f64,
    /// The failure rate to rule out: the one given, or a lower bound on the one measured.
    rate: f64,
    /// `suite`, `alone`, or the factor of a confirmed trigger.
    condition: &'a str,
    /// The failure's message, or why the run crashed.
    message: Option<&'a str>,
    /// The environment in CI whose rate it is, when that is not where `verify` ran.
    rate_from_ci: Option<String>,
}

json_document!(Body<'_>, "verify");

impl Document for Verdict {
    fn page(&self) -> Page {
        let Self { test, target, setting, clean_runs, .. } = self;
        let opening = |tone, word: &str| Line::new().toned(tone, word).text(": ").code(test);
        let at_run = format!("run {} of {}", clean_runs + 1, target.runs);
        let mut page = Page::new();
        match &self.ending {
            Ending::Clean => {
                let earlier = match target.earlier {
                    Some((failures, runs)) => {
                        format!("its earlier {failures} in {runs}, taken cautiously as {}", percent(target.rate))
                    }
                    None => format!("a failure rate of {}", percent(target.rate)),
                };
                let (runs, confidence) = (count(*clean_runs, "run"), (self.confidence * 1e4).round() / 100.0);
                let sentence = format!(
                    " passed {runs} in a row {setting}, which rules out {earlier}, with {confidence}% confidence."
                );
                page.text(opening(Tone::Good, "Fixed").text(sentence));
            }
            Ending::Failed { message, output } => {
                let line = opening(Tone::Bad, "Not fixed").text(format!(" failed {setting} in {at_run}."));
                page.text(output.iter().fold(line, |line, output| line.text(" See ").code(output)));
                if let Some(message) = message {
                    page.message(&message.lines().take(MESSAGE_LINES).collect::<Vec<_>>().join("\n"));
                }
            }
            Ending::NotRun => {
                let why = format!(
                    " was skipped, absent or replayed from a cache in {at_run}, which is no pass. Check its id, and that \
                     the command runs it."
                );
                page.text(opening(Tone::Warn, "Unclear").text(why));
            }
            Ending::Crashed(crash) => {
                _ = page.text(opening(Tone::Bad, "Not verified").text(format!(": {at_run} crashed: {crash}.")))
            }
            Ending::Interrupted => {
                _ = page.text(opening(Tone::Warn, "Not verified").text(format!(" was interrupted in {at_run}.")))
            }
        }
        page.append(self.next.clone());
        page
    }

    fn json(&self) -> String {
        self.body().to_json()
    }
}

impl Document for Measured {
    fn page(&self) -> Page {
        self.verdict.page()
    }

    fn json(&self) -> String {
        Body { rate_from_ci: self.in_ci.as_ref().map(ToString::to_string), ..self.verdict.body() }.to_json()
    }
}

impl Verdict {
    /// Says that the rate is that of an environment in CI, if one is given.
    pub fn measured_in_ci(self, in_ci: Option<Environment>) -> Measured {
        Measured { verdict: self, in_ci }
    }

    fn body(&self) -> Body<'_> {
        let (status, message) = match &self.ending {
            Ending::Clean => ("fixed", None),
            Ending::Failed { message, .. } => ("failed", message.as_deref()),
            Ending::NotRun => ("not-run", None),
            Ending::Crashed(crash) => ("crashed", Some(crash.as_str())),
            Ending::Interrupted => ("interrupted", None),
        };
        let condition = match &self.setting {
            Setting::Suite => "suite",
            Setting::Alone => "alone",
            Setting::Triggered(diagnosis) => &diagnosis.factor,
        };
        let Self { clean_runs, confidence, target: Target { rate, runs: needed_runs, .. }, .. } = *self;
        Body {
            test: self.test.as_str(),
            status,
            clean_runs,
            needed_runs,
            confidence,
            rate,
            condition,
            message,
            rate_from_ci: None,
        }
    }
}
