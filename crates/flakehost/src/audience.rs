//! The options that say whose runs a verdict is about.

use anyhow::{Result, bail};
use flakehost_core::{History, LeftOut};
use flakehost_host::{branch, ci};
use flakehost_report::words::count;

use crate::context::Context;

/// How many branches an error names.
const NAMED: usize = 5;

#[derive(clap::Args, Default)]
#[command(about = None, long_about = None)]
pub struct Audience {
    /// Count the runs of this branch, in which * stands for any text; repeatable [default: the default branch, and the one checked out]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    branch: Vec<String>,
    /// Count every run, of any branch and from anyone's machine
    #[arg(long, conflicts_with = "branch")]
    all_runs: bool,
}

impl Audience {
    /// The ledger's runs that count, which may be none, and what the others were.
    pub fn history(&self, context: &Context) -> Result<(History, LeftOut)> {
        let (mut history, mut left_out) = (context.whole_history()?, LeftOut::default());
        if !self.all_runs {
            history.keep_branches(&branch::checked_out(&context.root), &self.branch, &mut left_out);
            left_out.on_other_machines = history.leave_out_other_machines(ci::is_ci());
        }
        Ok((history, left_out))
    }

    /// The same, but it is an error if the ledger has runs and none counts.
    pub fn history_with_runs(&self, context: &Context) -> Result<(History, LeftOut)> {
        let (history, left_out) = self.history(context)?;
        let others = left_out.on_other_branches + left_out.on_other_machines;
        if history.is_empty() && others > 0 {
            let names: Vec<&str> = left_out.branches.iter().take(NAMED).map(String::as_str).collect();
            let such_as = if names.is_empty() { String::new() } else { format!(", such as {}", names.join(", ")) };
            bail!(
                "the ledger has {}, all from other machines or branches{such_as}. Name a branch with --branch, or give --all-runs",
                count(others, "run")
            );
        }
        Ok((history, left_out))
    }
}
