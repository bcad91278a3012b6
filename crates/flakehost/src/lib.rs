//! The flakehost engine as a library, with every built-in plugin linked in.
//!
//! Parse some runs, analyze them, and read the result:
//!
//! ```
//! use flakehost::core::{History, Kind, Policy, Run, Verdict, analyze};
//! use flakehost::host::read::{Hints, Reader};
//!
//! let registry = flakehost::registry()?;
//! let reader = Reader::new(&registry);
//! let mut history = History::default();
//! for (number, result) in ["", r#"<failure message="timed out"/>"#, ""].into_iter().enumerate() {
//!     let report = format!(r#"<testsuite><testcase name="pays">{result}</testcase></testsuite>"#);
//!     let reading = reader.read(report, &Hints::default())?;
//!     history.add(Run::new(format!("run-{number}"), Kind::Plain), &reading.sections);
//! }
//!
//! let analysis = analyze(&history, &Policy::default());
//! let pays = analysis.score("pays").expect("it failed once");
//! assert_eq!((pays.verdict, pays.failures, pays.runs), (Verdict::Flaky, 1, 3));
//! # Ok::<(), anyhow::Error>(())
//! ```

mod builtins;

pub use {flakehost_core as core, flakehost_host as host, flakehost_plugin as plugin, flakehost_report as report};

/// A registry of the built-in plugins.
pub fn registry() -> anyhow::Result<host::registry::Registry> {
    host::registry::Registry::built_in()
}
