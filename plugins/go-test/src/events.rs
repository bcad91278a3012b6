//! The event stream of `go test -json`, in which packages interleave.

use std::borrow::Cow;
use std::collections::BTreeMap;

use flakehost_plugin::{Outcome, text};
use serde::Deserialize;

use crate::console::unterminated_result;
use crate::package::{Package, Run, Status};

pub const MARKER: &str = "\"Action\":\"";

#[derive(Deserialize, Default)]
#[serde(rename_all = "PascalCase", default)]
pub struct Event<'a> {
    #[serde(borrow)]
    action: Cow<'a, str>,
    #[serde(borrow)]
    pub package: Cow<'a, str>,
    #[serde(borrow)]
    test: Cow<'a, str>,
    #[serde(borrow)]
    output: Cow<'a, str>,
    #[serde(borrow)]
    pub time: Cow<'a, str>,
}

impl<'a> Event<'a> {
    pub fn of(line: &'a str) -> Option<Self> {
        let line =
            Some(line.trim_start_matches(' ')).filter(|line| line.starts_with("{\"") && line.contains("\"Action\""))?;
        let known = ["start", "run", "pause", "cont", "pass", "fail", "skip", "output", "build-output", "build-fail"];
        serde_json::from_str(line).ok().filter(|event: &Self| known.contains(&&*event.action))
    }

    /// What the `go` command itself printed, which reads as it does without `-json`.
    pub fn build_output(&self) -> Option<&str> {
        let unbuilt = self.test.is_empty() && self.output.starts_with("FAIL\t") && self.output.ends_with(" failed]\n");
        (self.action == "build-output" || unbuilt).then(|| self.output.trim_end())
    }
}

pub fn detect(text: &str) -> bool {
    text::lines_with(text, "\"Action\":")
        .filter_map(Event::of)
        .any(|event| !event.package.is_empty() || !event.test.is_empty() || event.action.starts_with("build-"))
}

/// The packages that have not ended yet, each with the start of a line that a later event completes.
#[derive(Default)]
pub struct Stream(BTreeMap<String, (Package, String)>);

impl Stream {
    pub fn read(&mut self, event: &Event, run: &mut Run) {
        let (package, partial) = self.0.entry(event.package.to_string()).or_default();
        let status = match (&*event.action, &*event.test) {
            ("pass" | "skip", "") => Status::Passed,
            ("fail", "") => Status::Failed,
            (action, test) => {
                match action {
                    "run" => package.start(test),
                    "pause" => package.pause(test),
                    "cont" => package.resume(test),
                    "pass" => package.end(test, Outcome::Passed),
                    "fail" => package.end(test, Outcome::Failed),
                    "skip" => package.end(test, Outcome::Skipped),
                    "output" => {
                        partial.push_str(&event.output);
                        if partial.ends_with('\n') {
                            if !test.is_empty() {
                                package.switch_to(test);
                            }
                            let lines = partial.lines().filter(|line| !line.starts_with("FAIL\t"));
                            lines.for_each(|line| package.output(&text::strip_escapes(line)));
                            if let Some(outcome) = unterminated_result(partial, test).filter(|_| package.knows(test)) {
                                package.end(test, outcome);
                            }
                            partial.clear();
                        }
                    }
                    _ => {}
                }
                return;
            }
        };
        if let Some((package, _)) = self.0.remove(&*event.package) {
            package.finish(&event.package, status, run);
        }
    }

    pub fn finish(self, run: &mut Run) {
        for (name, (package, _)) in
            self.0.into_iter().filter(|(name, (package, _))| !name.is_empty() || !package.is_empty())
        {
            package.finish(&name, Status::Missing, run);
        }
    }
}
