//! Names from earlier releases.

#![allow(deprecated)]

use crate::{Analysis, RunCost};

#[deprecated(note = "renamed to `RunCost`")]
pub type Toll<'a> = RunCost<'a>;

impl Analysis<'_> {
    #[deprecated(note = "renamed to `run_costs`")]
    pub fn tolls(&self) -> Vec<RunCost<'_>> {
        self.run_costs()
    }
}

#[deprecated(note = "renamed to `TestInfo`")]
pub type Known = crate::TestInfo;

/// Deprecated: renamed to `RuleMatch`. A type alias would break an import of its variants.
pub use crate::rules::RuleMatch as Standing;
