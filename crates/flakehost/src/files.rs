//! The arguments of the commands that read report files and logs as runs.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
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
    let (mut found, mut unmatched) = (Vec::new(), Vec::new());
    for pattern in patterns {
        let matched = files::find(&context.dir, pattern)?;
        unmatched.extend(matched.is_empty().then(|| format!("no file matches `{pattern}`")));
        found.extend(matched.into_iter().map(|path| dunce::canonicalize(&path).unwrap_or(path)));
    }
    if found.is_empty() {
        bail!("{}. Check the path; quote a glob to use `**`", unmatched.join(", and "));
    }
    warn(&unmatched);
    let mut seen = HashSet::new();
    found.retain(|path| seen.insert(path.clone()));
    files::sort(&mut found);
    Ok(found)
}

pub fn warn(warnings: &[String]) {
    warnings.iter().take(WARNINGS).for_each(output::warn);
    if warnings.len() > WARNINGS {
        output::warn(format_args!("and {} more", warnings.len() - WARNINGS));
    }
}

pub const NO_RESULTS: &str = "no test results in those files. `flakehost parse FILE` shows what one says";
