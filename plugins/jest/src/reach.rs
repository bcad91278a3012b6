//! Selects the test files that import a change, by Jest's own resolver.

use flakehost_plugin::drive::{Invocation, Unsupported};
use flakehost_plugin::reach::{Answer, Question};
use flakehost_plugin::shared::js;

use crate::drive;

pub fn reach(question: &Question) -> Result<Answer, Unsupported> {
    js::reach::reach(question, || {
        let mut words = drive::words(&question.request)?;
        if words.has(&["--shard"]) {
            return Err(Unsupported::new("Jest cannot select within one `--shard`"));
        }
        words.remove_options(&["--testSequencer", "--outputFile"]);
        words.add(["--listTests".into(), format!("--testSequencer={}", question.request.scratch_path("related.cjs"))]);
        let mut invocation = Invocation::new(words.join());
        invocation.files.insert("related.cjs".into(), include_str!("../helper/related.cjs").into());
        Ok(invocation)
    })
}
