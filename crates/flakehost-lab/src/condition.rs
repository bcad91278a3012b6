//! One way of running a suite. The default is the user's own.

use std::collections::BTreeMap;

use flakehost_plugin::TestId;
use flakehost_plugin::drive::{Unsupported, Want};
use flakehost_plugin::leak::Leaks;
use flakehost_plugin::pause::Pauses;
use flakehost_report::words::count;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Diagnoses store these fields in the ledger, so they may only be added to.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Condition {
    /// The tests to run, when not all.
    pub tests: Option<Vec<TestId>>,
    /// Tests that run after those, in this order. Only for [`Order::Given`].
    pub followers: Option<Vec<TestId>>,
    pub order: Option<Order>,
    pub twice: Option<Twice>,
    pub hash_seed: Option<u32>,
    pub random_seed: Option<u32>,
    /// As `hash_seed`, but set by the preloaded library and not by the harness.
    pub system_hash_seed: Option<u32>,
    /// Seeds the random bytes that the system hands out, through the same library.
    pub system_random_seed: Option<u32>,
    pub file_order: Option<FileOrder>,
    /// Where native threads are paused, and for how many milliseconds. 0 is the control.
    pub late_threads: Option<(LatePoint, u32)>,
    pub timezone: Option<String>,
    pub locale: Option<String>,
    /// The local time at which the clock starts, as `2024-02-29 12:00:00`.
    pub clock: Option<String>,
    pub load: Option<Load>,
    pub workers: Option<u32>,
    /// Whether the network is reachable. `true` is the control: the same sandbox, with the network left in it.
    pub network: Option<bool>,
    /// Pauses at lines of the tests. With none of any length, it is the control: the same hook, doing nothing.
    pub pauses: Option<Pauses>,
    /// A digest of the text of each paused line, by which it is found again after an edit.
    pub paused_lines: Option<Vec<String>>,
    /// For a trigger that makes the test hang: after how many seconds a run is ended.
    pub hang_seconds: Option<u64>,
    /// Has the state that earlier tests leave listed, and some of it put back. No trigger has this.
    pub leaks: Option<Leaks>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Order {
    /// As [`Condition::tests`] lists them.
    Given,
    Reversed,
    Shuffled(u32),
}

/// How two runs are made. They have a new temporary folder, and count as failed if either does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Twice {
    InOneProcess,
    InARow,
    AtOnce,
    /// With nothing shared. As the control for the others, it has the same two chances to fail.
    Apart,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Load {
    /// Several spinning processes for each core.
    Busy,
    /// The process group is stopped for the first number of milliseconds, and runs for the second, in turn.
    Pauses(u32, u32),
}

/// The order, by name, in which a folder lists its files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FileOrder {
    Sorted,
    Reversed,
}

/// Where a thread is made late. A starter is a thread that has started another, and a worker is one that has not.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum LatePoint {
    /// Before a new thread runs.
    Start,
    /// After a thread has started another.
    Starter,
    WorkerWakeUp,
    StarterWakeUp,
}

impl Condition {
    pub fn alone(test: &TestId) -> Self {
        Self { tests: Some(vec![test.clone()]), ..Self::default() }
    }

    /// A copy with a change.
    pub fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut changed = self.clone();
        change(&mut changed);
        changed
    }

    /// The same for conditions that vary the same things, whatever their seeds, zones and times.
    pub(crate) fn shape(&self) -> String {
        let set: Vec<String> = self.to_trigger().into_keys().collect();
        format!("{set:?} {:?} {:?}", self.twice, self.load.as_ref().map(std::mem::discriminant))
    }

    /// The part that the harness must carry out.
    pub(crate) fn wants(&self) -> Vec<Want> {
        let select = if self.order == Some(Order::Given) { Want::Sequence } else { Want::Only };
        let order = self.order.and_then(|order| match order {
            Order::Given => None,
            Order::Reversed => Some(Want::Reversed),
            Order::Shuffled(seed) => Some(Want::Shuffled(seed)),
        });
        let wants = [
            self.tests.as_ref().map(|tests| select([tests, self.followers.as_deref().unwrap_or_default()].concat())),
            order,
            (self.twice == Some(Twice::InOneProcess)).then_some(Want::Repeat(2)),
            self.hash_seed.map(Want::HashSeed),
            self.random_seed.map(Want::RandomSeed),
            self.workers.map(Want::Workers),
            self.pauses.clone().map(Want::Pauses),
            self.leaks.clone().map(Want::Leaks),
        ];
        wants.into_iter().flatten().collect()
    }

    /// What is changed, apart from which tests run, in words that can follow "it fails".
    pub fn changes(&self) -> String {
        let order = self.order.and_then(|order| match order {
            Order::Given => None,
            Order::Reversed => Some("in reverse order".into()),
            Order::Shuffled(seed) => Some(format!("shuffled with seed {seed}")),
        });
        let twice = self.twice.map(|twice| match twice {
            Twice::InOneProcess => "twice in one process",
            Twice::InARow => "twice in a row",
            Twice::AtOnce => "as two copies at once",
            Twice::Apart => "twice, with a clean-up between",
        });
        let load = self.load.map(|load| match load {
            Load::Busy => "beside busy processes".into(),
            Load::Pauses(pause, _) => format!("with pauses of {pause} ms"),
        });
        let files = self.file_order.map(|order| match order {
            FileOrder::Sorted => "with folders listed from A to Z",
            FileOrder::Reversed => "with folders listed from Z to A",
        });
        let threads = self.late_threads.map(|(point, pause)| match point {
            _ if pause == 0 => "with threads on time".into(),
            LatePoint::Start => format!("when new threads start {pause} ms late"),
            LatePoint::Starter => format!("when new threads get a head start of {pause} ms"),
            LatePoint::WorkerWakeUp => format!("when worker threads wake {pause} ms late"),
            LatePoint::StarterWakeUp => format!("when threads that started others wake {pause} ms late"),
        });
        // One worker is what an order needs, and not a change of its own.
        let workers = self.workers.filter(|&workers| workers > 1 || order.is_none());
        let parts = [
            order,
            twice.map(String::from),
            self.hash_seed.or(self.system_hash_seed).map(|seed| format!("with hash seed {seed}")),
            self.random_seed.or(self.system_random_seed).map(|seed| format!("with random seed {seed}")),
            files.map(String::from),
            threads,
            self.timezone.as_ref().map(|zone| format!("in time zone {zone}")),
            self.locale.as_ref().map(|locale| format!("in locale {locale}")),
            self.clock.as_ref().map(|time| format!("with the clock at {time}")),
            load,
            self.pauses.as_ref().map(crate::pauses::describe),
            workers.map(|workers| format!("on {}", count(workers, "worker"))),
            self.network.map(|reachable| if reachable { "with the network" } else { "with no network" }.into()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    /// Its changes, or where the test runs if there are none.
    pub fn label(&self) -> String {
        match self.followers.as_deref() {
            Some([only]) => return format!("before {only}"),
            Some(followers) => return format!("before {}", count(followers.len(), "other test")),
            None => {}
        }
        match (self.tests.as_deref(), self.changes()) {
            (Some([only, _]), _) => format!("after {only}"),
            (Some([others @ .., _]), _) if !others.is_empty() => format!("after {}", count(others.len(), "other test")),
            (Some(_), changes) if changes.is_empty() => "alone".into(),
            (None, changes) if changes.is_empty() => "in the suite".into(),
            (_, changes) => changes,
        }
    }

    /// As the ledger stores it: each field that is set, as JSON.
    pub(crate) fn to_trigger(&self) -> BTreeMap<String, String> {
        let Ok(Value::Object(fields)) = serde_json::to_value(self) else { return BTreeMap::new() };
        fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key, value.to_string())).collect()
    }

    pub(crate) fn from_trigger(trigger: &BTreeMap<String, String>) -> Result<Self, Unsupported> {
        let fields = trigger.iter().map(|(key, json)| Ok((key.clone(), serde_json::from_str(json)?)));
        let read = fields.collect::<Result<_, _>>().map(Value::Object).and_then(serde_json::from_value);
        read.map_err(|error| Unsupported::new(format!("this version of flakehost cannot read it ({error})")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_trigger_keeps_its_spelling() {
        let stored = [
            ("clock", r#""2024-02-29 12:00:00""#),
            ("hash-seed", "3"),
            ("load", r#"{"pauses":[60,10]}"#),
            ("network", "false"),
            ("order", r#"{"shuffled":2}"#),
            ("tests", r#"["a","b"]"#),
            ("twice", r#""in-a-row""#),
        ];
        let stored = BTreeMap::from(stored.map(|(key, value)| (key.to_owned(), value.to_owned())));
        assert_eq!(Condition::from_trigger(&stored).unwrap().to_trigger(), stored);
    }

    #[test]
    fn a_trigger_with_an_unknown_part_is_not_half_applied() {
        assert!(Condition::from_trigger(&[("memory".into(), "64".into())].into()).is_err());
    }
}
