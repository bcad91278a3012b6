//! Selects the tests of the packages that a change reaches.
//!
//! They are chosen by name, not with `-p`: building fewer packages can turn features off.

use flakehost_plugin::drive::Unsupported;
use flakehost_plugin::reach::{Answer, Question, Reply};
use flakehost_plugin::shared::cargo::{self, Package};
use flakehost_plugin::{Outcome, TestId};

use crate::{binary, drive};

flakehost_plugin::patterns! {
    /// `Running unittests src/lib.rs (target/debug/deps/shop-1a2b3c)`, `Doc-tests shop`
    CRATE = r"^\s*(?:Running .*[/\\](\w+)-[0-9a-f]+(?:\.exe)?\)?|Doc-tests (\S+))\s*$";
}

pub fn reach(question: &Question) -> Result<Answer, Unsupported> {
    cargo::reach(question, drive::drive, owners)
}

/// A listing names each crate before its tests. Two packages may each have a crate of that name.
fn owners(listing: &Reply, packages: &[Package]) -> Vec<(TestId, String)> {
    let (mut owned, mut current) = (Vec::new(), Vec::new());
    for line in listing.output.lines() {
        if let Some(name) = line.strip_suffix(": test").or(line.strip_suffix(": benchmark")) {
            let id = binary::test(name, Outcome::Skipped).id;
            owned.extend(current.iter().map(|package: &&Package| (id.clone(), package.name.clone())));
        } else if let Some(name) = CRATE.captures(line).and_then(|found| found.get(1).or(found.get(2))) {
            let is_it = |target: &cargo::Target| target.name.replace('-', "_") == name.as_str().replace('-', "_");
            current = packages.iter().filter(|package| package.targets.iter().any(is_it)).collect();
        }
    }
    owned
}
