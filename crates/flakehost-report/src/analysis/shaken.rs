//! The part of the report that `run --shake` adds.

use schemars::JsonSchema;
use serde::Serialize;

use crate::words::count;
use crate::{Line, Page, Table, Tone};

/// How much of each list a page shows. JSON has the rest.
const RUNS: usize = 12;
const TESTS: usize = 25;
const CONDITIONS: usize = 5;

/// The runs under changed conditions. They are no part of any rate.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Shaken {
    /// `--seed` with this number gives the same conditions.
    pub seed: u32,
    pub runs: Vec<ShakenRun>,
    /// The tests that failed in one of them, or that fail in every plain run and passed in one.
    pub tests: Vec<ShakenTest>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ShakenRun {
    pub condition: String,
    pub failed_tests: u64,
    /// Why it failed, hung or stopped with no test to blame.
    pub crash: Option<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ShakenTest {
    pub id: String,
    pub plain_runs: u64,
    pub plain_failures: u64,
    /// The conditions under which it failed; or passed, if it is broken in plain runs.
    pub conditions: Vec<Under>,
    /// The command that proves the trigger.
    pub diagnose: String,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Under {
    pub condition: String,
    pub runs: u64,
    pub failures: u64,
}

impl Shaken {
    pub fn page(&self) -> Page {
        let mut page = Page::new();
        let title = format!(": {} under changed conditions, from seed {}", count(self.runs.len(), "run"), self.seed);
        page.heading(Line::new().toned(Tone::Strong, "Shaken").text(title));
        let mut table = Table::new(&["Condition", "Failed tests"]).numeric(&[1]);
        let is_shown = |run: &&ShakenRun| self.runs.len() <= RUNS || run.failed_tests > 0 || run.crash.is_some();
        for run in self.runs.iter().filter(is_shown).take(RUNS) {
            let result = match (run.failed_tests, &run.crash) {
                (0, Some(_)) => Line::new().toned(Tone::Dim, "crashed"),
                (failed, _) => Line::new().toned(if failed > 0 { Tone::Bad } else { Tone::Plain }, failed),
            };
            table.row([run.condition.as_str().into(), result]);
        }
        page.table(table);
        for test in self.tests.iter().take(TESTS) {
            let mut inside = Page::new();
            let line = |under: &Under| Line::from(format!("{}/{} {}", under.failures, under.runs, under.condition));
            let plain = Line::from(format!("{}/{} in plain runs", test.plain_failures, test.plain_runs));
            inside.bullets([plain].into_iter().chain(test.conditions.iter().take(CONDITIONS).map(line)));
            inside.text("Prove it:").command(&test.diagnose);
            page.details(Line::from("Failures of ").code(&test.id), inside);
        }
        if self.tests.len() > TESTS {
            page.text(format!("And {} more; --json lists them all.", self.tests.len() - TESTS));
        }
        page
    }
}
