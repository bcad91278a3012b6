//! The options of every command that can shake a suite.

use anyhow::Result;
use flakehost_host::suite::Suite;
use flakehost_lab::shake::Shake;
use flakehost_lab::{ExperimentRunner, Factor};
use flakehost_plugin::TestId;

use crate::context::Context;
use crate::output;

#[derive(clap::Args, Default)]
#[command(about = None, long_about = None)]
pub struct ShakeArgs {
    /// Change the order, seeds, time zone, load and more from run to run, to bring out rare flakes
    #[arg(long)]
    pub shake: bool,
    /// Repeat the conditions of an earlier --shake
    #[arg(long, value_name = "N", requires = "shake")]
    seed: Option<u32>,
    #[arg(long, value_name = "NAME", value_delimiter = ',', requires = "shake", help = FACTOR_HELP)]
    factor: Vec<Factor>,
}

pub const FACTOR_HELP: &str = "Vary only these: order, repeat, hash-seed, random-seed, timezone, locale, clock, parallelism, network, \
     cpu-load, delay, file-order";

impl ShakeArgs {
    /// With `--shake`, the schedule for these tests or the whole suite. Its seed is printed.
    pub fn open<'a, 's>(
        &self,
        context: &Context,
        suite: &'a Suite<'s>,
        tests: Option<Vec<TestId>>,
    ) -> Result<Option<Shake<'a, 's>>> {
        if !self.shake {
            return Ok(None);
        }
        let seed = self.seed.unwrap_or_else(|| fastrand::u32(1..1_000_000));
        output::note(format_args!("shaking with --seed {seed}"));
        let runner = ExperimentRunner::guarded(suite, &context.state_dir()?, context.guard(suite));
        Ok(Some(Shake::new(runner, seed, Factor::chosen(&self.factor), tests)))
    }
}
