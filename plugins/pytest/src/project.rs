//! What a project's files say about pytest, and what to add to them.

use flakehost_plugin::drive::{Project, Snippet, Suggestion};
use flakehost_plugin::{Confidence, TestId};

pub const FILES: [&str; 7] =
    ["pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt"];

flakehost_plugin::patterns! {
    /// `addopts = -n auto`, with its indented continuation lines
    ADDOPTS = r"(?m)^addopts\s*=.*(\n[ \t].*)*";
}

pub fn mentions(project: &Project, needle: &str) -> bool {
    FILES.iter().any(|file| project.mentions(file, needle))
}

/// Whether the project's `addopts` holds an option that starts so.
pub fn adds_option(project: &Project, flag: &str) -> bool {
    let mut settings = project.texts.values().flat_map(|text| ADDOPTS.find_iter(text));
    settings.any(|found| found.as_str().split([' ', '\t', '\n', '"', '\'', '=']).any(|word| word.starts_with(flag)))
}

pub fn usual_command(project: &Project) -> &'static str {
    match () {
        () if project.has("uv.lock") => "uv run pytest -q",
        () if project.has("poetry.lock") => "poetry run pytest -q",
        () => "pytest -q",
    }
}

pub fn suggest(project: &Project) -> Option<Suggestion> {
    let mut names = project.files.iter().filter_map(|file| file.rsplit('/').next());
    let is_test = |name: &str| (name.starts_with("test_") && name.ends_with(".py")) || name.ends_with("_test.py");
    let is_sure =
        project.has("pytest.ini") || mentions(project, "pytest") || names.clone().any(|name| name == "conftest.py");
    // Django's tests need its own runner, unless the project has set pytest up.
    let may_fit = !project.has("manage.py") && names.any(is_test);
    let confidence = if is_sure { Confidence::Sure } else { Confidence::maybe_if(may_fit) };
    Some(Suggestion::new(usual_command(project), confidence)?.or(["python3 -m pytest -q"]))
}

pub fn skip_snippet(tests: &[TestId]) -> Option<Snippet> {
    // A JSON string is also a Python one.
    let entries: String =
        tests.iter().map(|test| format!("    {},\n", serde_json::Value::from(test.as_str()))).collect();
    let text = format!(
        r#"import os

import pytest

QUARANTINED = {{
{entries}}}


def pytest_itemcollected(item):
    file, _, name = item.nodeid.partition("::")
    from_here = os.path.relpath(item.config.rootpath / file).replace(os.sep, "/")
    if QUARANTINED & {{item.nodeid, f"{{from_here}}::{{name}}"}}:
        item.add_marker(pytest.mark.skip(reason="quarantined as flaky"))
"#
    );
    let note = "It skips exactly these tests; --deselect would also drop any whose id starts the same way.";
    (!tests.is_empty()).then(|| Snippet::new("conftest.py", text, note))
}
