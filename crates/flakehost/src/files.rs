//! The arguments of the commands that read report files and logs as runs.

use std::path::PathBuf;

use anyhow::Result;
use flakehost_host::files::{self, Grouping};

use crate::context::Context;
use crate::output;

/// How many files' warnings are printed.
const WARNINGS: usize = 20;

#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
pub enum GroupBy {
    /// Each file is a run
    #[default]
    File,
    /// The files of a folder are one run
    Dir,
}

impl From<GroupBy> for Grouping {
    fn from(group_by: GroupBy) -> Self {
        match group_by {
            GroupBy::File => Self::File,
            GroupBy::Dir => Self::Dir,
        }
    }
}

/// The files that the patterns name, each once, in natural order.
pub fn expand(context: &Context, patterns: &[String]) -> Result<Vec<PathBuf>> {
    let (found, unmatched) = files::find_all(&context.dir, patterns)?;
    warn(&unmatched);
    Ok(found)
}

pub fn warn(warnings: &[String]) {
    warnings.iter().take(WARNINGS).for_each(output::warn);
    if warnings.len() > WARNINGS {
        output::warn(format_args!("and {} more", warnings.len() - WARNINGS));
    }
}

pub const NO_RESULTS: &str = "no test results in those files. `flakehost parse FILE` shows what one says";
