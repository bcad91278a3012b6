//! Leaves the install out of a JavaScript project's setup while the copied `node_modules` is the right one.

use flakehost_plugin::patterns;
use flakehost_plugin::relocate::{Answer, Question};
use serde_json::Value;

use crate::named;

pub const FILES: [&str; 1] = ["package.json"];
/// The scripts that an install runs, and that may build the project.
const LIFECYCLE: [&str; 5] = ["preinstall", "install", "postinstall", "prepare", "prepublish"];

patterns! {
    /// `npm ci --no-audit && `, `yarn install --immutable`
    INSTALL = r"^\s*(?:npm (?:ci|i|install)|pnpm (?:i|install)|yarn(?: install)?|bun install)(?: +--[\w=-]+)*\s*(?:&&\s*|$)";
}

pub fn relocate(question: &Question, answer: &mut Answer) {
    let Some(install) = question.setup.as_deref().and_then(|setup| INSTALL.find(setup)) else { return };
    // The scripts of other packages are not in sight.
    let manifests: Vec<&String> = named(&question.tracked, &FILES).collect();
    let is_installed = named(&question.untracked, &["node_modules"]).next().is_some();
    let package = question.project.texts.get(FILES[0]).and_then(|text| serde_json::from_str::<Value>(text).ok());
    let builds = |package: &Value| {
        LIFECYCLE
            .iter()
            .filter_map(|name| package["scripts"][name].as_str())
            .any(|script| !matches!(script, "husky" | "husky install"))
    };
    if manifests.len() == 1 && is_installed && package.is_some_and(|package| !builds(&package)) {
        answer.rebuild = question.setup.as_deref().map(|setup| setup[install.end()..].to_owned());
        answer.lock_files.extend(manifests.into_iter().cloned());
    }
}
