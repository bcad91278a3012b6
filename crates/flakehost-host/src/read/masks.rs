//! Takes the secrets out of what a parser read, and remembers the names that a runner needs to be given back.

use std::borrow::Cow;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use flakehost_core::redact;
use flakehost_plugin::{Parsed, TestId};
use foldhash::HashMap;

/// The ids of a longer run are not kept.
const MOST_KEPT: usize = 20_000;

#[derive(Default)]
pub(crate) struct Masks {
    /// The real spelling of each id, file and group that was masked. It is never stored or shown.
    real: Mutex<HashMap<String, String>>,
    /// The ids of one run, after masking. Most runs list the same in the same order, and comparing an id is far quicker
    /// than searching it.
    clean: OnceLock<Vec<TestId>>,
}

impl Masks {
    pub fn apply(&self, parsed: &mut Parsed) {
        let clean = self.clean.get().map_or(&[][..], Vec::as_slice);
        for (at, test) in parsed.tests.iter_mut().enumerate() {
            if clean.get(at) != Some(&test.id)
                && let Some(id) = self.mask(test.id.as_str())
            {
                test.id = id.into();
            }
            // Titles and files are nearly always a part of the id, and there are many.
            let is_in_id = |text: &str| test.id.as_str().ends_with(text) || test.id.as_str().starts_with(text);
            for text in test.name.iter_mut().chain(&mut test.file).filter(|text| !is_in_id(text)) {
                if let Some(masked) = self.mask(text) {
                    *text = masked;
                }
            }
            if let Some(group) = test.group.as_deref().and_then(|group| self.mask(group)) {
                test.group = Some(group.into());
            }
        }
        if (1..=MOST_KEPT).contains(&parsed.tests.len()) {
            self.clean.get_or_init(|| parsed.tests.iter().map(|test| test.id.clone()).collect());
        }
        let attempts = parsed.tests.iter_mut().flat_map(|test| &mut test.attempts);
        let messages = attempts.filter_map(|attempt| attempt.message.as_mut());
        for text in messages.chain(&mut parsed.errors).chain(&mut parsed.warnings) {
            if let Cow::Owned(clean) = redact::secrets(text) {
                *text = clean;
            }
        }
    }

    /// The name that the runner knows. None for a masked name that no run has shown yet.
    pub fn unmask(&self, name: &str) -> Option<String> {
        if redact::is_masked(name) { self.known().get(name).cloned() } else { Some(name.to_owned()) }
    }

    fn mask(&self, name: &str) -> Option<String> {
        let Cow::Owned(masked) = redact::name(name) else { return None };
        self.known().insert(masked.clone(), name.to_owned());
        Some(masked)
    }

    fn known(&self) -> MutexGuard<'_, HashMap<String, String>> {
        self.real.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
