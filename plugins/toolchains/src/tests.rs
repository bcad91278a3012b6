//! What the plugin answers for a few projects.

use super::*;

fn question(tracked: &[&str], untracked: &[&str]) -> Question {
    let mut question = Question::default();
    (question.checkout, question.worktree, question.project.dir) = ("/co".into(), "/wt".into(), "/co".into());
    let owned = |paths: &[&str]| paths.iter().map(|&path| path.to_owned()).collect();
    (question.tracked, question.untracked) = (owned(tracked), owned(untracked));
    question
}

#[test]
fn dependencies_are_copied_and_built_code_is_not() {
    let untracked = ["web/node_modules", "dist", "src/a/_version.py", "src/a/fast.so"];
    let answer = Toolchains.relocate(&question(&["a.py"], &untracked)).unwrap();
    assert_eq!(answer.copies, ["web/node_modules", "src/a/_version.py"].map(Reuse::in_place));
}

#[test]
fn only_an_install_that_builds_nothing_is_left_out() {
    let rebuild = |setup: &str, scripts: &str| {
        let mut question = question(&["package.json"], &["node_modules"]);
        question.project.texts.insert("package.json".into(), format!(r#"{{"scripts": {{{scripts}}}}}"#));
        question.setup = Some(setup.into());
        Toolchains.relocate(&question).unwrap().rebuild
    };
    assert_eq!(rebuild("npm ci --no-audit && npm run build", "").as_deref(), Some("npm run build"));
    assert_eq!(rebuild("yarn", r#""prepare": "husky""#).as_deref(), Some(""));
    assert_eq!([rebuild("npm ci", r#""prepare": "tsc""#), rebuild("yarn build", "")], [None, None]);
}

#[test]
fn cargo_never_builds_outside_the_worktree() {
    let mut question = question(&["rs/Cargo.toml", "rs/a/Cargo.toml"], &[]);
    question.project.dir = "/co/rs/a".into();
    question.project.variables.insert(cargo::TARGET_DIR.into(), "/shared".into());
    let answer = Toolchains.relocate(&question).unwrap();
    assert_eq!((&*answer.copies[0].from, &*answer.env[0].value), ("/shared", "/wt/rs/target"));

    question.command = "cargo test --target-dir /co/out".into();
    assert!(Toolchains.relocate(&question).is_ok());
    question.command = "cargo test --target-dir=/shared".into();
    assert!(Toolchains.relocate(&question).unwrap_err().reason.contains("/shared"));
}

#[test]
fn no_installer_is_left_to_write_to_a_shared_python() {
    let mut question = question(&["a.py"], &[]);
    question.scratch = "/scratch".into();
    question.setup = Some("uv pip install -e .".into());
    question.project.variables.insert("UV_SYSTEM_PYTHON".into(), "1".into());
    let env = Toolchains.relocate(&question).unwrap().env;
    assert!(env.iter().any(|edit| edit.name == "VIRTUAL_ENV" && edit.value == "/scratch/environment"));
    question.setup = Some("uv pip install --system -e .".into());
    assert!(Toolchains.relocate(&question).is_err());
}
