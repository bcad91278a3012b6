//! Selects the test files that import a change, by Vite's own module graph.

use flakehost_plugin::drive::{Invocation, Unsupported};
use flakehost_plugin::reach::{Answer, Question};
use flakehost_plugin::shared::js;

use crate::drive;

pub fn reach(question: &Question) -> Result<Answer, Unsupported> {
    js::reach::reach(question, || {
        let mut words = drive::words(&question.request)?;
        if words.has(&["--shard"]) {
            return Err(Unsupported::new("Vitest cannot select within one `--shard`"));
        }
        words.remove_options(&["--reporter"]);
        drive::switch_off_coverage(&mut words);
        let reporter = format!("--reporter={}", question.request.scratch_path("related.mjs"));
        words.add([reporter]);
        let mut invocation = Invocation::new(words.join());
        invocation.files.insert("related.mjs".into(), include_str!("../helper/related.mjs").into());
        Ok(invocation)
    })
}
