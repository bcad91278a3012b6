//! Some reporters leave the file out of a test's id. This gives such tests the ids that a selection knows them by.

use std::collections::{HashMap, HashSet};

use flakehost_host::read::Reading;

pub struct Names<'a> {
    whole: HashSet<&'a str>,
    /// Each end of an id, and the id, unless several have that end.
    ends: HashMap<&'a str, Option<&'a str>>,
}

impl<'a> Names<'a> {
    pub fn new(ids: impl IntoIterator<Item = &'a str>) -> Self {
        let (whole, mut ends) = (HashSet::from_iter(ids), HashMap::new());
        for &id in &whole {
            for (at, _) in id.match_indices([' ', ':']) {
                ends.entry(&id[at + 1..]).and_modify(|only| *only = None).or_insert(Some(id));
            }
        }
        Self { whole, ends }
    }

    /// Renames each test whose id is unknown, but is the end of exactly one known id.
    pub fn complete(&self, mut reading: Reading) -> Reading {
        let tests = reading.sections.iter_mut().flat_map(|section| &mut section.parsed.tests);
        for test in tests.filter(|test| !self.whole.contains(test.id.as_str())) {
            if let Some(&Some(id)) = self.ends.get(test.id.as_str()) {
                test.id = id.into();
            }
        }
        let started = reading.started;
        let mut renamed = Reading::of(reading.sections);
        renamed.started = started;
        renamed
    }
}

#[test]
fn an_end_that_two_tests_share_stands_for_neither() {
    use flakehost_plugin::{Ending, Outcome, Parsed, Test};

    let tests = ["cart adds", "cart pays", "dds"].map(|id| Test::new(id, Outcome::Failed));
    let section =
        flakehost_core::Section { harness: "any".into(), parsed: Parsed::new(tests.into(), Ending::Finished) };
    let names = Names::new(["a.js > cart adds", "a.js > cart pays", "b.js > cart pays"]);
    let reading = names.complete(Reading::of(vec![section]));
    let ids: Vec<&str> = reading.failed().map(|test| test.id.as_str()).collect();
    assert_eq!(ids, ["a.js > cart adds", "cart pays", "dds"]);
}
