//! Cucumber's JSON report: a list of features, each with its backgrounds and scenarios.

use flakehost_plugin::shared::js;
use flakehost_plugin::{Attempt, Ending, Input, Outcome, Parsed, text};
use serde::Deserialize;

#[derive(Deserialize)]
struct Feature {
    uri: String,
    #[serde(default)]
    elements: Vec<Element>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Element {
    r#type: String,
    name: String,
    line: u64,
    before: Vec<Step>,
    steps: Vec<Step>,
    after: Vec<Step>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Step {
    result: StepResult,
    /// The hooks that ran after a step.
    after: Vec<Step>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StepResult {
    status: String,
    error_message: String,
}

pub fn detect(text: &str) -> bool {
    let start = text::cut(text.trim_start(), 4000);
    start.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with('{'))
        && start.contains("\"elements\"")
        && text.contains("\"uri\"")
}

pub fn parse(input: &Input) -> Parsed {
    js::read_json(input.text, |features: Vec<Feature>| {
        let mut parsed = Parsed::new(Vec::new(), Ending::Finished);
        for feature in &features {
            let (mut results, mut previous) = (Vec::new(), None);
            for element in &feature.elements {
                let steps = element.before.iter().chain(&element.steps).chain(&element.after);
                results.extend(steps.flat_map(|step| [step].into_iter().chain(&step.after)).map(|step| &step.result));
                if element.r#type == "background" {
                    continue;
                }
                let attempt = attempt(&std::mem::take(&mut results));
                // A retry repeats the scenario's line.
                match parsed.tests.last_mut().filter(|_| previous == Some(element.line)) {
                    Some(test) => test.attempts.push(attempt),
                    None => parsed.tests.push(crate::scenario(input, &feature.uri, &element.name, attempt)),
                }
                previous = Some(element.line);
            }
        }
        parsed
    })
}

fn attempt(results: &[&StepResult]) -> Attempt {
    match results.iter().find(|result| matches!(&*result.status, "failed" | "ambiguous")) {
        Some(failed) => crate::failure(failed.error_message.lines()),
        None if results.iter().all(|result| result.status == "passed") => Outcome::Passed.into(),
        None => Outcome::Skipped.into(),
    }
}
