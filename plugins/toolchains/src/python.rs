//! Has Python import the worktree's code, and keeps a setup from installing into the user's environment.

use std::path::Path;

use flakehost_plugin::drive::{EnvEdit, EnvMode, Unsupported};
use flakehost_plugin::patterns;
use flakehost_plugin::relocate::{Answer, Question, Reuse};

const HELPERS: [(&str, &str); 3] = [
    ("python/flakehost_imports.py", include_str!("../helper/flakehost_imports.py")),
    ("python/sitecustomize.py", include_str!("../helper/sitecustomize.py")),
    ("overlay.py", include_str!("../helper/overlay.py")),
];
/// The variables by which uv and Poetry choose where to install.
pub const VARIABLES: [&str; 4] = ["VIRTUAL_ENV", "CONDA_PREFIX", "UV_SYSTEM_PYTHON", "UV_PROJECT_ENVIRONMENT"];
const HARNESSES: [&str; 2] = ["pytest", "unittest"];
const BIN: &str = if cfg!(windows) { "Scripts" } else { "bin" };

patterns! {
    /// `/opt/venv/bin/pytest`, `../venv/bin/python3`
    OWN_PYTHON = r#"([^\s'"=]+)/bin/(?:python|pytest)"#;
    /// `uv pip install --system -e .`
    SYSTEM_INSTALL = r"\buv pip [^;&|]*--system(?:\s|$)";
}

pub fn relocate(question: &Question, answer: &mut Answer) -> Result<(), Unsupported> {
    let Question { checkout, worktree, scratch, objections, setup, .. } = question;
    if !question.tracked.iter().any(|path| path.ends_with(".py")) {
        return Ok(());
    }
    // A build writes these, and the package often cannot be imported without them.
    let is_metadata = |path: &&String| path.ends_with(".egg-info") || path.ends_with("/_version.py");
    answer.copies.extend(question.untracked.iter().filter(is_metadata).map(|path| Reuse::in_place(path)));

    let overlay = format!("{scratch}/environment");
    answer.files.extend(HELPERS.map(|(name, text)| (name.to_owned(), text.to_owned())));
    let places = [checkout, worktree, objections, &overlay, scratch];
    answer.files.insert("python/places.txt".into(), places.map(String::as_str).join("\0"));

    let own = question.untracked.iter().map(|path| format!("{checkout}/{path}/{BIN}/python"));
    let runs_python = question.harness.as_deref().is_some_and(|name| HARNESSES.contains(&name));
    let words = [Some("overlay.py"), setup.as_ref().map(|_| "--has-setup"), runs_python.then_some("--runs-python")];
    let command = |python: String| [python].into_iter().chain(words.into_iter().flatten().map(String::from)).collect();
    answer.prepare.extend(own.chain(["python".into(), "python3".into()]).map(command));
    for found in OWN_PYTHON.captures_iter(&question.command).filter(|_| runs_python) {
        let python = Path::new(&question.project.dir).join(&found[1]).join("bin/python");
        answer
            .prepare
            .push([&python.to_string_lossy(), "overlay.py", "--runs-python", "--not-on-path"].map(String::from).into());
    }
    answer.env.extend([
        EnvEdit::new("PYTHONPATH", EnvMode::PrependPath, format!("{scratch}/python")),
        EnvEdit::new("PATH", EnvMode::PrependPath, format!("{overlay}/{BIN}")),
        // Each would otherwise make an environment for the worktree in the user's home, and leave it there.
        EnvEdit::new("POETRY_VIRTUALENVS_IN_PROJECT", EnvMode::Set, "true"),
        EnvEdit::new("PIPENV_VENV_IN_PROJECT", EnvMode::Set, "1"),
    ]);
    keep_installers_in(&overlay, question, answer)
}

/// Has the installers that do not go by PATH write to the overlay too.
fn keep_installers_in(overlay: &str, question: &Question, answer: &mut Answer) -> Result<(), Unsupported> {
    if question.setup.as_deref().is_some_and(|setup| SYSTEM_INSTALL.is_match(setup)) {
        return Err(Unsupported::new("the setup would install into your own Python. Take `--system` out of it"));
    }
    let value = |name: &str| question.project.variables.get(name).filter(|value| !value.is_empty());
    let is_shared = |path: &String| Path::new(path).is_absolute() && !Path::new(path).starts_with(&question.checkout);
    let [active, conda, system, project] = VARIABLES.map(value);
    if question.setup.is_some() && active.map_or(conda.or(system).is_some(), is_shared) {
        answer.env.extend(
            [(VARIABLES[0], overlay), (VARIABLES[2], "0")].map(|(name, value)| EnvEdit::new(name, EnvMode::Set, value)),
        );
    }
    // `uv run` installs the project before it runs anything.
    answer
        .env
        .extend(project.filter(|path| is_shared(path)).map(|_| EnvEdit::new(VARIABLES[3], EnvMode::Set, overlay)));
    Ok(())
}
