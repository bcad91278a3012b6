//! Each conformance check catches the flaw that it is for, and no other.

#![forbid(unsafe_code)]

use std::sync::atomic::{AtomicUsize, Ordering};

use flakehost_plugin::kit::{self, Check, Options};
use flakehost_plugin::{Confidence, Ending, Hook, Info, Input, Outcome, Parsed, Plugin, Test};

const LOG: &str = "tiny: start\ngood adds\n";

#[derive(Default, Clone, Copy, PartialEq)]
enum Flaw {
    #[default]
    None,
    Name,
    Hooks,
    Marker,
    Greedy,
    Blind,
    Counts,
    Slices,
    NoAttempt,
    SplitsOnNewline,
}

#[derive(Default)]
struct Tiny(Flaw, AtomicUsize);

flakehost_plugin::export!(Tiny);

impl Plugin for Tiny {
    fn info(&self) -> Info {
        let info = Info::new("tiny", "1").hooks([Hook::Parse]);
        match self.0 {
            Flaw::Name => Info::new("Tiny", "1").hooks([Hook::Parse]),
            Flaw::Hooks => info.hooks([Hook::Classify]),
            Flaw::Marker => info.markers(["huge: "]),
            _ => info,
        }
    }

    fn detect(&self, input: &Input) -> Confidence {
        let greedy = self.0 == Flaw::Greedy && input.text.contains("not ok");
        Confidence::sure_if(greedy || (self.0 != Flaw::Blind && input.text.contains("tiny: ")))
    }

    fn parse(&self, input: &Input) -> Parsed {
        let ids = input.text.lines().filter_map(|line| line.strip_prefix("good "));
        let mut tests: Vec<Test> = ids.map(|id| Test::new(id, Outcome::Passed)).collect();
        match (self.0, tests.first_mut()) {
            (Flaw::Counts, Some(test)) => _ = test.named(&self.1.fetch_add(1, Ordering::Relaxed).to_string()),
            (Flaw::NoAttempt, Some(test)) => test.attempts.clear(),
            (Flaw::Slices, _) if input.text.starts_with("tiny") => _ = &input.text[6..],
            (Flaw::SplitsOnNewline, _) if !input.text.split('\n').any(|line| line == "good adds") => tests.clear(),
            _ => {}
        }
        Parsed::new(tests, Ending::Finished)
    }
}

fn broken(flaw: Flaw, fixture: &str) -> Vec<Check> {
    let plugin = Tiny(flaw, AtomicUsize::default());
    let problems = [kit::check_plugin(&plugin), kit::check_fixture(&plugin, fixture, &Options::default())];
    problems.concat().iter().map(|problem| problem.check).collect()
}

#[test]
fn a_sound_plugin_passes_on_a_fixture_saved_any_way() {
    assert_eq!(broken(Flaw::None, LOG), []);
    assert_eq!(broken(Flaw::None, "\u{feff}tiny: é\r\n\x1b[32mgood\x1b[0m adds\r\n"), []);
}

#[test]
fn each_flaw_is_caught() {
    assert_eq!(broken(Flaw::Name, LOG), [Check::Info]);
    assert_eq!(broken(Flaw::Hooks, LOG), [Check::Detects]);
    assert_eq!(broken(Flaw::Marker, LOG), [Check::Detects]);
    assert_eq!(broken(Flaw::Blind, LOG), [Check::Detects]);
    assert_eq!(broken(Flaw::Greedy, LOG), [Check::Foreign]);
    assert_eq!(broken(Flaw::Counts, LOG), [Check::Repeatable]);
    assert_eq!(broken(Flaw::Slices, LOG), [Check::Truncation]);
    assert_eq!(broken(Flaw::NoAttempt, LOG), [Check::WellFormed]);
    assert_eq!(broken(Flaw::SplitsOnNewline, &format!("<{LOG}")), [Check::Disguises]);
}
