//! The answer of `why` for people: the recommendation first, then each failure.

use flakehost_plugin::text::cut;
use flakehost_report::json::Json;
use flakehost_report::{Document, Line, Page, Tone};

use super::{Finding, Recommendation, Report, Verdict};

const SHOWN: usize = 30;

impl Document for Report {
    fn page(&self) -> Page {
        let mut page = Page::new();
        let (tone, title, advice) = self.advice();
        page.heading(Line::new().toned(tone, title));
        if let Some(run) = &self.run {
            let facts = format!(", attempt {} at {:.8}: ", run.attempt, run.commit);
            page.text(Line::new().code(&run.workflow).text(facts).link(format!("run {}", run.id), &run.url));
        }
        let shown = self.findings.get(..SHOWN).unwrap_or(&self.findings);
        shown.iter().for_each(|finding| add_finding(&mut page, finding));
        if self.findings.len() > SHOWN {
            page.text(format!("And {} more, which --json lists.", self.findings.len() - SHOWN));
        }
        if !self.ignored_jobs.is_empty() {
            let names = cut(&self.ignored_jobs.join(", "), 300).to_owned();
            page.text(Line::new().text("Cancelled, or red only because another job is: ").code(names));
        }
        if !self.finished {
            page.text(Line::new().toned(Tone::Warn, "The run has not finished, so more may fail."));
        }
        if !advice.is_empty() {
            page.text(advice);
        }
        page
    }

    fn json(&self) -> String {
        self.to_json()
    }
}

impl Report {
    fn advice(&self) -> (Tone, &'static str, &'static str) {
        let inherited = self.findings.iter().any(|finding| finding.verdict == Verdict::AlreadyFailing);
        let not_yours = "Re-run: no failure looks like this change's doing";
        match self.recommendation {
            Recommendation::NothingFailed if !self.findings.is_empty() => {
                (Tone::Warn, "The run passed, but a job that is allowed to fail did not", "")
            }
            Recommendation::NothingFailed => (Tone::Good, "Nothing failed", ""),
            Recommendation::Rerun if self.rerun_started => (Tone::Good, not_yours, "The failed jobs are being re-run."),
            Recommendation::Rerun if inherited => {
                (Tone::Good, not_yours, "What the default branch fails too will pass only once it is fixed there.")
            }
            Recommendation::Rerun => {
                (Tone::Good, not_yours, "Re-run the failed jobs once. A test that fails again is real.")
            }
            Recommendation::Investigate => (Tone::Bad, "Investigate: a re-run is unlikely to help", ""),
            Recommendation::Unclear
                if self.findings.iter().all(|found| found.test.is_none() && found.cause.is_none()) =>
            {
                (Tone::Warn, "Unclear: the run has not passed, and no job says why", "")
            }
            Recommendation::Unclear => (Tone::Warn, "Unclear: read the log before you re-run", ""),
        }
    }
}

fn add_finding(page: &mut Page, finding: &Finding) {
    let mut title = Line::new().toned(Tone::Strong, finding.verdict.as_str()).text(" ");
    if let Some(test) = &finding.test {
        title = title.code(cut(test, 500)).text(" in ");
    }
    let evidence = Line::from(finding.evidence.as_str());
    let evidence = finding.examples.first().into_iter().fold(evidence, |line, url| line.text(" ").link("Example", url));
    let message = finding.message.as_ref().map(|message| Line::new().code(cut(message.trim(), 300)));
    let log = finding.url.as_ref().map(|url| Line::new().link("Log", url));
    page.text(title.code(&finding.job)).bullets(message.into_iter().chain([evidence]).chain(log));
}
