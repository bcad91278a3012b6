//! The helper's side report: a line of JSON as each session and test starts and ends.

use std::collections::BTreeMap;

use flakehost_plugin::{Attempt, Ending, Outcome, Parsed, Results};
use serde::Deserialize;

use crate::{id, message};

const FIRST_LINE: &str = r#"{"event": "flakehost-pytest"}"#;

/// pytest's exit codes for an interruption, an internal error and bad usage.
const ABORTED: std::ops::RangeInclusive<i64> = 2..=4;

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
enum Event {
    Start {
        id: String,
    },
    End {
        id: String,
        outcome: Outcome,
        message: Option<String>,
        worker: Option<String>,
    },
    Uncollected {
        id: String,
        message: String,
    },
    /// A failure kept other work from being done or seen, so only a whole run can show a pass.
    HeldBack,
    Error {
        message: String,
    },
    Finish {
        status: i64,
        unrun: u64,
        seed: Option<String>,
    },
}

pub fn detect(text: &str) -> bool {
    text.starts_with(FIRST_LINE)
}

pub fn parse(text: &str) -> Parsed {
    let sessions = text.split(&format!("\n{FIRST_LINE}")).map(session).collect();
    id::join(sessions)
}

fn session(text: &str) -> Parsed {
    let mut results = Results::default();
    let mut running = Vec::new();
    let mut ending = Ending::CutOff;
    let (mut held_back, mut shuffled_by) = (false, None);
    // The ids that each xdist worker ran, a line each.
    let mut workers = BTreeMap::<String, String>::new();
    for event in text.lines().filter_map(|line| serde_json::from_str(line).ok()) {
        match event {
            Event::Start { id } => running.push(id),
            Event::End { id, outcome, message, worker } => {
                if let Some(worker) = worker {
                    workers.entry(worker).or_default().extend([&id, "\n"]);
                }
                running.retain(|other| *other != id);
                let message = message.as_deref().map(message::of_field).unwrap_or_default();
                results.attempt(id, message::attempt(outcome, &message));
            }
            Event::Uncollected { id, message } if results.get(&id).is_none() => {
                let message = message::of_field(&message);
                results.error(message::uncollected(&id, &message));
                if !id.is_empty() {
                    results.record(id, Attempt::new(Outcome::Errored, &message));
                }
            }
            Event::Uncollected { .. } => {}
            Event::HeldBack => held_back = true,
            Event::Error { message } => results.error(message),
            Event::Finish { status, unrun, seed } => {
                shuffled_by = seed;
                // A test that an orderly interruption cut short is unknown.
                let whole = unrun == 0 && !held_back && running.is_empty() && !ABORTED.contains(&status);
                running.clear();
                ending = if whole { Ending::Finished } else { Ending::StoppedEarly };
            }
        }
    }
    for id in running {
        results.attempt(id, Attempt::new(Outcome::Crashed, "pytest ended while this test was running"));
    }
    if ending != Ending::CutOff {
        results.count(id::count(results.tests()));
    }
    let mut parsed = results.finish(ending);
    parsed.ordering = workers;
    shuffled_by.inspect(|seed| parsed.add_seed(seed));
    parsed
}
