//! Selects the tests of the packages that a change reaches.

use flakehost_plugin::Test;
use flakehost_plugin::drive::Unsupported;
use flakehost_plugin::reach::{Answer, Question};
use flakehost_plugin::shared::cargo;

use crate::drive;

pub fn reach(question: &Question) -> Result<Answer, Unsupported> {
    // A binary's id starts with its package's name: `shop::bin/till adds`.
    let owner = |test: &Test| Some((test.id.clone(), test.id.as_str().split([' ', ':']).next()?.to_owned()));
    cargo::reach(question, drive::drive, |reply, _| reply.tests.iter().filter_map(owner).collect())
}
