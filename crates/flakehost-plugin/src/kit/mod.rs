//! A test kit for plugins.

mod summary;

use std::path::Path;

pub use summary::summary;

use crate::{Confidence, Input, Plugin, text};

/// Parses a fixture file, and describes the result for a snapshot.
///
/// # Panics
/// When the file cannot be read, or the plugin does not detect it.
pub fn snapshot(plugin: &dyn Plugin, fixture: &Path) -> String {
    let raw = std::fs::read(fixture).expect("the fixture can be read");
    let text: String = String::from_utf8_lossy(&raw).lines().map(|line| text::strip_escapes(line) + "\n").collect();
    let input = Input::new(&text);
    assert_ne!(plugin.detect(&input), Confidence::No, "{} is not detected", fixture.display());
    summary(&plugin.parse(&input))
}
