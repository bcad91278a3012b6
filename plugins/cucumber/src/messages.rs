//! The output of cucumber-js's `message` format: one event a line. Unlike the JSON report, it keeps every attempt.

use std::collections::HashMap;

use flakehost_plugin::{Attempt, Ending, Input, Outcome, Parsed};
use serde_json::Value;

pub fn detect(text: &str) -> bool {
    text.trim_start().starts_with(r#"{"meta":{"#)
        && flakehost_plugin::text::cut(text, 2000).contains("\"protocolVersion\"")
}

pub fn parse(input: &Input) -> Parsed {
    let mut parsed = Parsed::default();
    // By their ids: each scenario's file and name, each case's scenario, and each begun attempt's case and results.
    let (mut pickles, mut cases) = (HashMap::new(), HashMap::new());
    let mut running: HashMap<String, (String, Vec<Value>)> = HashMap::new();
    let mut places: HashMap<String, usize> = HashMap::new();
    for line in input.text.lines() {
        let Ok(Value::Object(event)) = serde_json::from_str(line) else { continue };
        let Some((kind, body)) = event.iter().next() else { continue };
        let field = |name: &str| body[name].as_str().unwrap_or_default().to_owned();
        match kind.as_str() {
            "pickle" => _ = pickles.insert(field("id"), (field("uri"), field("name"))),
            "testCase" => _ = cases.insert(field("id"), field("pickleId")),
            "testCaseStarted" => _ = running.insert(field("id"), (field("testCaseId"), Vec::new())),
            "testStepFinished" => {
                if let Some((_, results)) = running.get_mut(&field("testCaseStartedId")) {
                    results.push(body["testStepResult"].clone());
                }
            }
            "testCaseFinished" => {
                let Some((case, results)) = running.remove(&field("testCaseStartedId")) else { continue };
                let Some((file, name)) = cases.get(&case).and_then(|pickle| pickles.get(pickle)) else { continue };
                let (at, attempt) = (*places.entry(case).or_insert(parsed.tests.len()), attempt(input, &results));
                match parsed.tests.get_mut(at) {
                    Some(test) => test.attempts.push(attempt),
                    None => parsed.tests.push(crate::scenario(input, file, name, attempt)),
                }
            }
            "testRunHookFinished" if body["result"]["status"] == "FAILED" => {
                parsed.errors.push(format!("a hook of the whole run failed: {}", message(&body["result"])));
            }
            "parseError" => parsed.errors.push(field("message")),
            "testRunFinished" => parsed.ending = Ending::Finished,
            _ => {}
        }
    }
    parsed
}

fn message(result: &Value) -> &str {
    result["message"].as_str().unwrap_or_default()
}

fn attempt(input: &Input, results: &[Value]) -> Attempt {
    let with = |status: &str| results.iter().find(|result| result["status"] == status);
    match with("FAILED").or(with("AMBIGUOUS")) {
        Some(failed) => crate::failure(message(failed).lines()),
        None if with("UNDEFINED").is_some() => crate::failure(["Undefined"]),
        None if with("PENDING").is_some() => crate::pending(input),
        None if with("SKIPPED").is_some() => Outcome::Skipped.into(),
        None => Outcome::Passed.into(),
    }
}
