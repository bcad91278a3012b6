//! Scores a history with the plugins' help: they name each failure's cause, and spell the commands that reproduce it.

use std::path::Path;
use std::sync::OnceLock;

use anyhow::Result;
use flakehost_core::{Analysis, History, Policy, Window};
use flakehost_plugin::Failure;

use crate::registry::Registry;
use crate::repro;

/// Scores a history that was narrowed to `window`, in the project at `root`, for a person in the folder `from`.
pub fn analyze<'a>(
    history: &'a History,
    window: &Window,
    registry: &Registry,
    root: &Path,
    from: &Path,
) -> Result<Analysis<'a>> {
    let fault = OnceLock::new();
    let classify = |message: &str| registry.classify(&Failure::test(message)).map_err(|found| fault.set(found)).ok()?;
    let mut analysis = flakehost_core::analyze(history, &Policy::new(&classify));
    fault.into_inner().map_or(Ok(()), Err)?;
    window.correct(&mut analysis);
    repro::fill(&mut analysis, registry, root, from)?;
    Ok(analysis)
}
