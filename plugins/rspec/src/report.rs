//! The report of `--format json`. The helper writes the same, with a few more fields.

use std::collections::HashMap;

use flakehost_plugin::{Attempt, Ending, Input, Outcome, Parsed, Test, text};
use serde::Deserialize;

#[derive(Deserialize, Default)]
#[serde(default)]
struct Report {
    examples: Vec<Example>,
    summary_line: String,
    /// The helper's: whether examples or a coverage check were left unrun.
    stopped_early: bool,
    /// The helper's: whether the top-level groups ran in the order of their definition.
    defined_order: bool,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Example {
    /// `./spec/a_spec.rb[1:2]`. For a shared example, only this names the file that includes it.
    id: Option<String>,
    file_path: String,
    description: String,
    full_description: String,
    status: String,
    exception: Option<Exception>,
    /// The helper's: the failures that rspec-retry tried again.
    retried: Vec<Exception>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Exception {
    class: Option<String>,
    message: String,
}

impl Exception {
    fn attempt(&self) -> Attempt {
        let message = crate::message(self.message.lines());
        // The console does not name RSpec's own exceptions either.
        let class = self.class.as_ref().filter(|class| !class.contains("RSpec"));
        Attempt::new(Outcome::Failed, &class.map_or_else(|| message.clone(), |class| format!("{class}: {message}")))
    }
}

pub fn parse(input: &Input) -> Parsed {
    // Coverage tools print after the document.
    let report = match Report::deserialize(&mut serde_json::Deserializer::from_str(input.text)) {
        Ok(report) => report,
        Err(error) => {
            let mut parsed = Parsed::default();
            parsed.warnings.push(format!("the RSpec report cannot be read: {error}"));
            return parsed;
        }
    };
    let mut parsed =
        Parsed::new(Vec::new(), if report.stopped_early { Ending::StoppedEarly } else { Ending::Finished });
    parsed.ordering.extend(report.defined_order.then(|| (crate::drive::DEFINED_ORDER.into(), String::new())));
    if report.summary_line.contains("outside of examples") {
        parsed.errors.push("an error occurred outside of examples".into());
    }
    // Descriptions can repeat; only the same position again is the same example again.
    let mut positions = HashMap::<&str, usize>::new();
    for example in &report.examples {
        let last = match example.status.as_str() {
            "passed" => Outcome::Passed.into(),
            "failed" => example.exception.as_ref().map_or(Outcome::Failed.into(), Exception::attempt),
            _ => Outcome::Skipped.into(),
        };
        let next = parsed.tests.len();
        let at = example.id.as_ref().map_or(next, |position| *positions.entry(position).or_insert(next));
        if at == next {
            let file =
                example.id.as_ref().and_then(|id| id.rsplit_once('[')).map_or(&*example.file_path, |(file, _)| file);
            let dir = input.dir.as_deref();
            let mut test = Test::new(crate::id(file, &example.full_description, dir), Outcome::Skipped);
            test.named(&example.description).in_file(&text::relative(file, dir)).attempts.clear();
            parsed.tests.push(test);
        }
        parsed.tests[at].attempts.extend(example.retried.iter().map(Exception::attempt).chain([last]));
    }
    parsed
}
