//! A test kit for plugins: snapshots of what a parser reads, and the conformance checks of `flakehost plugin check`.

mod disguise;
mod fixture;
mod others;
mod problem;
mod selection;
mod summary;

use std::path::Path;

pub use fixture::{Options, check_fixture, malformed, malformed_cause};
pub use others::{check_foreign, check_plugin, is_valid_name};
pub use problem::{Check, Problem};
pub use summary::summary;

use crate::{Confidence, Input, Plugin};

/// Parses a fixture file, and describes the result for a snapshot.
///
/// # Panics
/// When the file cannot be read, or the plugin does not detect it.
pub fn snapshot(plugin: &dyn Plugin, fixture: &Path) -> String {
    let text = disguise::plain(&read(fixture));
    let input = Input::new(&text);
    assert_ne!(plugin.detect(&input), Confidence::No, "{} is not detected", fixture.display());
    summary(&plugin.parse(&input))
}

/// Runs [`check_plugin`], and [`check_fixture`] on each file in a folder.
///
/// # Panics
/// With every problem found, or when the folder holds no file.
#[track_caller]
pub fn assert_conforms(plugin: &dyn Plugin, fixtures: impl AsRef<Path>) {
    let entries = std::fs::read_dir(&fixtures).expect("the folder of fixtures can be read");
    let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(|path| path.is_file()).collect();
    assert!(!files.is_empty(), "{} holds no fixture", fixtures.as_ref().display());
    files.sort();
    let mut problems: Vec<String> = check_plugin(plugin).iter().map(Problem::to_string).collect();
    for file in files {
        let found = check_fixture(plugin, &read(&file), &Options::default());
        problems.extend(found.iter().map(|problem| format!("{}: {problem}", file.display())));
    }
    assert!(problems.is_empty(), "the plugin does not conform:\n{}", problems.join("\n"));
}

fn read(fixture: &Path) -> String {
    String::from_utf8_lossy(&std::fs::read(fixture).expect("the fixture can be read")).into_owned()
}
