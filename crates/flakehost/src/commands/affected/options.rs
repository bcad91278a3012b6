//! The options that `record`, `plan`, `run` and `check` share.

use std::path::PathBuf;

use crate::suite::SuiteArgs;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Shared {
    /// The folder of recordings [default: .flake/recordings]
    #[arg(long, value_name = "DIR")]
    pub recordings: Option<PathBuf>,
    /// The folder for plan.json, junit.xml and check.json [default: .flake/results]
    #[arg(long, value_name = "DIR")]
    pub results: Option<PathBuf>,
    /// A folder whose code the tests load from an installed copy, such as src; repeatable
    #[arg(long, value_name = "DIR", alias = "source-root")]
    pub source: Vec<String>,
    /// An environment variable that tests depend on; repeatable
    #[arg(long, value_name = "NAME")]
    pub env: Vec<String>,
    /// Compare with the commit at which this branch left REV [default: a pull request's base]
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    /// Go on when the list of tests may be short
    #[arg(long)]
    pub allow_incomplete_discovery: bool,
    #[command(flatten)]
    pub suite: SuiteArgs,
}
