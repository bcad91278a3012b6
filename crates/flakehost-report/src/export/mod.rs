//! An analysis as flat tables, for a database or a spreadsheet. Columns are only ever added, at the end.

mod daily;
mod rows;
mod runs;

use std::io::{self, Write};

use flakehost_core::{Analysis, Entry, History};
use jiff::Timestamp;

pub use rows::Encoding;
use rows::Rows;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Table {
    /// A row for each run.
    Runs,
    /// A row for each failed attempt.
    Failures,
    /// A row for each test on each day on which it ran.
    Daily,
}

/// What is exported.
pub struct Export<'a> {
    pub history: &'a History,
    /// The analysis of that history.
    pub analysis: &'a Analysis<'a>,
    /// The first column of every table, by which those of many repositories are told apart.
    pub repository: &'a str,
    /// Leaves out the runs that did not start at this time or later. Verdicts still rest on all of them.
    pub since: Option<Timestamp>,
}

impl Export<'_> {
    /// Writes a table, and says how many rows it has.
    pub fn write(&self, table: Table, encoding: Encoding, out: &mut dyn Write) -> io::Result<u64> {
        match table {
            Table::Runs => runs::runs(self, Rows::new(runs::RUNS, encoding, out)?),
            Table::Failures => runs::failures(self, Rows::new(runs::FAILURES, encoding, out)?),
            Table::Daily => daily::daily(self, Rows::new(daily::DAILY, encoding, out)?),
        }
    }

    /// The runs to export, each with its position in the analysis.
    fn runs(&self) -> impl Iterator<Item = (usize, &Entry)> {
        self.analysis.runs.iter().copied().enumerate().filter(|(_, entry)| entry.run.started >= self.since)
    }
}
