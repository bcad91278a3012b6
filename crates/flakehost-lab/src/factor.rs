//! The kinds of thing that can trigger a flaky test.

use std::fmt;
use std::str::FromStr;

/// In the order in which they are tried when nothing points to one: the likely and cheap first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Factor {
    Order,
    Repeat,
    HashSeed,
    RandomSeed,
    Timezone,
    Locale,
    Clock,
    Parallelism,
    Network,
    CpuLoad,
    Delay,
    FileOrder,
}

impl Factor {
    /// The named factors, each once and in the usual order; all, if none is named.
    pub fn chosen(named: &[Self]) -> Vec<Self> {
        Self::KNOWN.into_iter().filter(|factor| named.is_empty() || named.contains(factor)).collect()
    }

    const KNOWN: [Self; 12] = [
        Self::Order,
        Self::Repeat,
        Self::HashSeed,
        Self::RandomSeed,
        Self::Timezone,
        Self::Locale,
        Self::Clock,
        Self::Parallelism,
        Self::Network,
        Self::CpuLoad,
        Self::Delay,
        Self::FileOrder,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Order => "order",
            Self::Repeat => "repeat",
            Self::HashSeed => "hash-seed",
            Self::RandomSeed => "random-seed",
            Self::Timezone => "timezone",
            Self::Locale => "locale",
            Self::Clock => "clock",
            Self::Parallelism => "parallelism",
            Self::Network => "network",
            Self::CpuLoad => "cpu-load",
            Self::Delay => "delay",
            Self::FileOrder => "file-order",
        }
    }

    /// The test cause that it amounts to.
    pub fn category(self) -> &'static str {
        match self {
            Self::Order | Self::Repeat => "order-dependency",
            Self::HashSeed | Self::FileOrder => "unordered-collection",
            Self::RandomSeed => "randomness",
            Self::Timezone | Self::Clock => "clock",
            Self::Locale => "locale",
            Self::Parallelism | Self::Delay => "concurrency",
            Self::Network => "network",
            Self::CpuLoad => "timing",
        }
    }

    /// Whether a cause that was read from a failure's text points to this factor.
    pub(crate) fn is_suggested_by(self, category: &str) -> bool {
        category == self.category()
            || matches!(
                (self, category),
                (Self::Network, "external-service")
                    | (Self::CpuLoad, "concurrency")
                    | (Self::Delay, "timing")
                    | (Self::Parallelism, "resource" | "filesystem")
            )
    }

    pub(crate) fn hint(self) -> &'static str {
        match self {
            Self::Order => "Undo the shared change in the test that makes it, or reset that state before this one.",
            Self::Repeat => "Have the test undo what it changes, or start from state of its own.",
            Self::HashSeed => "Sort before comparing, or compare as sets: the order of a hash table is not defined.",
            Self::RandomSeed => "Handle the value that this seed draws, or give the test fixed data.",
            Self::Timezone => "Name the time zone wherever a time is made or shown, in the code or in the test.",
            Self::Locale => "Name the locale and encoding where text is formatted, sorted or read.",
            Self::Clock => "Freeze or inject the clock in the test, and check the code's date arithmetic.",
            Self::Parallelism => "Give each test its own files, ports and records, or lock what must be shared.",
            Self::Network => "Have the test start the service that it calls, or stand in for it.",
            Self::CpuLoad => "Wait for the event instead of a length of time, or use a fake clock.",
            Self::Delay => "Wait for the event itself, or hold one lock across the steps that must not be split.",
            Self::FileOrder => "Sort the names that a folder lists: their order depends on the file system.",
        }
    }
}

impl fmt::Display for Factor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Factor {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_lowercase().replace('_', "-");
        let known = Self::KNOWN.into_iter().find(|factor| factor.name() == name);
        known.ok_or_else(|| format!("give one of: {}", Self::KNOWN.map(Self::name).join(", ")))
    }
}
