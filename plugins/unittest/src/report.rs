//! The helper's side report: a line of JSON as each run and test starts and ends.

use flakehost_plugin::{Attempt, Ending, Outcome, Parsed, Results};
use serde::Deserialize;

use crate::id;

const FIRST_LINE: &str = r#"{"event": "flakehost-unittest"}"#;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line {
    event: String,
    id: String,
    outcome: Option<Outcome>,
    message: String,
    whole: bool,
}

pub fn detect(text: &str) -> bool {
    text.starts_with(FIRST_LINE)
}

pub fn parse(text: &str) -> Parsed {
    id::join(text.split(&format!("\n{FIRST_LINE}")).map(run).collect())
}

fn run(text: &str) -> Parsed {
    let mut results = Results::default();
    let mut running = None;
    for line in text.lines().filter_map(|line| serde_json::from_str::<Line>(line).ok()) {
        let message = id::message(&line.message.lines().collect::<Vec<_>>());
        match (line.event.as_str(), line.outcome.map(|outcome| Attempt::new(outcome, &message))) {
            ("start", _) => running = Some(line.id),
            ("end", Some(attempt)) => {
                running = None;
                results.attempt(line.id, attempt);
            }
            ("amend", Some(attempt)) => _ = results.record(line.id, attempt),
            ("finish", _) => {
                return results.finish(if line.whole { Ending::Finished } else { Ending::StoppedEarly });
            }
            _ => {}
        }
    }
    if let Some(id) = running {
        results.attempt(id, Attempt::new(Outcome::Crashed, crate::console::DIED));
    }
    results.finish(Ending::CutOff)
}
