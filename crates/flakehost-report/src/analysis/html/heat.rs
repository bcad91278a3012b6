//! The heat map's figures: what each test did in each column of runs.

use std::sync::Arc;

use flakehost_core::{Analysis, Bits, Entry, Score};
use serde::Serialize;

use crate::printable;
use crate::words::moment;

/// With more runs than this, a column holds several.
const COLUMNS: usize = 120;

#[derive(Serialize)]
pub struct Column {
    /// `Run 7` or `Runs 7-9`.
    name: String,
    /// When its first run started.
    time: Option<String>,
    /// The revision and environment, where its runs share them.
    about: Vec<String>,
}

/// Equal neighbouring cells, run-length encoded: their number, then how many of each one's runs ran the test, failed
/// it, and passed it on a retry.
pub type Stretch = (usize, [usize; 3]);

pub struct Heat<'a> {
    analysis: &'a Analysis<'a>,
    runs_a_column: usize,
    /// Each column's runs, grouped by roster, so that a test is looked up once for each group.
    alike: Vec<Vec<&'a [&'a Entry]>>,
    /// For each column, the tests that any of its runs had.
    tests: Vec<Bits>,
}

impl<'a> Heat<'a> {
    pub fn new(analysis: &'a Analysis<'a>) -> Self {
        let runs_a_column = analysis.runs.len().div_ceil(COLUMNS).max(1);
        let alike = |runs: &'a [&Entry]| runs.chunk_by(|a, b| Arc::ptr_eq(&a.roster, &b.roster)).collect();
        let columns = analysis.runs.chunks(runs_a_column);
        let tests = columns.clone().map(|runs| Bits::union(runs.iter().map(|entry| &*entry.roster))).collect();
        Self { analysis, runs_a_column, alike: columns.map(alike).collect(), tests }
    }

    pub fn columns(&self) -> Vec<Column> {
        let column = |(at, runs): (usize, &[&Entry])| {
            let (from, first) = (at * self.runs_a_column + 1, &runs[0].run);
            let revision = first.revision.as_ref().filter(|_| runs.iter().all(|e| e.run.revision == first.revision));
            let shares_place = runs.iter().all(|entry| entry.run.environment == first.environment);
            let place =
                (shares_place && first.environment != Default::default()).then(|| first.environment.to_string());
            let about = revision.map(ToString::to_string).into_iter().chain(place);
            Column {
                name: match runs.len() {
                    1 => format!("Run {from}"),
                    several => format!("Runs {from}-{}", from + several - 1),
                },
                time: first.started.map(moment),
                about: about.map(|words| printable(&words).into_owned()).collect(),
            }
        };
        self.analysis.runs.chunks(self.runs_a_column).enumerate().map(column).collect()
    }

    pub fn cells(&self, score: &Score) -> Vec<Stretch> {
        let named = |(rows, tests): (&Vec<&[&Entry]>, &Bits)| {
            let rows = if tests.contains(score.key) { rows.as_slice() } else { &[] };
            [rows.iter().filter(|row| row[0].roster.contains(score.key)).map(|row| row.len()).sum(), 0, 0]
        };
        let mut cells: Vec<[usize; 3]> = self.alike.iter().zip(&self.tests).map(named).collect();
        score.inferred_passes.iter().for_each(|at| cells[at / self.runs_a_column][0] += 1);
        for &at in &score.failed_runs {
            cells[at / self.runs_a_column][if self.analysis.passed_in(score, at) { 2 } else { 1 }] += 1;
        }
        cells.chunk_by(|a, b| a == b).map(|alike| (alike.len(), alike[0])).collect()
    }
}
