//! What each ecosystem needs to run a project in a temporary worktree, and not on the code of the user's checkout.

mod cargo;
mod node;
mod python;
#[cfg(test)]
mod tests;

use flakehost_plugin::drive::Unsupported;
use flakehost_plugin::relocate::{Answer, Question, Reuse};
use flakehost_plugin::{Hook, Info, Plugin};

/// Untracked files and folders that hold dependencies or local settings, and none of the project's own code.
const REUSED: [&str; 15] = [
    "node_modules",
    ".yarn",
    ".pnp.cjs",
    ".pnp.loader.mjs",
    ".npmrc",
    "vendor",
    ".bundle",
    "deps",
    "Cargo.lock",
    "Gemfile.lock",
    "composer.lock",
    "go.work",
    ".env",
    ".env.local",
    ".env.test",
];

/// The files that say which dependencies are installed.
const LOCK_FILES: [&str; 14] = [
    "package-lock.json",
    "npm-shrinkwrap.json",
    "yarn.lock",
    "pnpm-lock.yaml",
    "bun.lock",
    "bun.lockb",
    "uv.lock",
    "poetry.lock",
    "pdm.lock",
    "Pipfile.lock",
    "requirements.txt",
    "Gemfile.lock",
    "composer.lock",
    "mix.lock",
];

/// The ecosystems that flakehost knows by itself.
#[derive(Default)]
pub struct Toolchains;

flakehost_plugin::register!(Toolchains);

impl Plugin for Toolchains {
    fn info(&self) -> Info {
        Info::new("toolchains", env!("CARGO_PKG_VERSION"))
            .about("Python environments, node_modules and Cargo's target folder, at another revision")
            .hooks([Hook::Relocate])
            .reads(node::FILES)
            .variables(python::VARIABLES.into_iter().chain([cargo::TARGET_DIR]))
    }

    fn relocate(&self, question: &Question) -> Result<Answer, Unsupported> {
        let mut answer = Answer::default();
        answer.copies = named(&question.untracked, &REUSED).map(|path| Reuse::in_place(path)).collect();
        answer.lock_files = named(&question.tracked, &LOCK_FILES).cloned().collect();
        node::relocate(question, &mut answer);
        python::relocate(question, &mut answer)?;
        cargo::relocate(question, &mut answer)?;
        Ok(answer)
    }
}

/// The paths whose last part is one of these names.
fn named<'a>(paths: &'a [String], names: &'a [&str]) -> impl Iterator<Item = &'a String> {
    paths.iter().filter(|path| path.rsplit('/').next().is_some_and(|name| names.contains(&name)))
}
