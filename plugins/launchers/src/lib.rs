//! The programs that start test runners: package managers, make, task runners, and those that pass a command through.

mod hatch;
mod make;
mod package;
mod pass_through;
mod signals;
mod suggest;
mod task_log;
mod tasks;
#[cfg(test)]
mod tests;
mod tox;
mod workspace;

use flakehost_plugin::drive::{Command, Project, Suggestion, program_name};
use flakehost_plugin::launch::{Exit, Failed, Launcher, Question, TaskLog, Tasks};
use flakehost_plugin::{Hook, Info, Input, Plugin};

const MANIFESTS: &str = "package.json project.json deno.json pyproject.toml setup.py Gemfile composer.json";
const MODULE_FILES: &str = "Cargo.toml go.mod pom.xml build.gradle build.gradle.kts mix.exs";
const PROGRAM_FOLDERS: &str = ".venv/bin venv/bin .venv/Scripts venv/Scripts vendor/bin";

/// The launchers that flakehost knows by itself.
#[derive(Default)]
pub struct Launchers;

flakehost_plugin::register!(Launchers);

impl Plugin for Launchers {
    fn info(&self) -> Info {
        let reads: [&[&str]; 7] = [
            &make::FILES,
            &package::FILES,
            &pass_through::FILES,
            &tasks::files(),
            &tox::FILES,
            &hatch::FILES,
            &suggest::FILES,
        ];
        let mut info = Info::new("launchers", env!("CARGO_PKG_VERSION"))
            .about("npm, make, uv, tox, Turborepo, Nx and other programs that start a runner")
            .hooks([Hook::Launch, Hook::Suggest])
            // Any other plugin that knows a command knows it better.
            .priority(-1)
            .reads(std::collections::BTreeSet::from_iter(reads.concat()))
            .variables([&tox::VARIABLES[..], &hatch::VARIABLES].concat());
        info.manifests = MANIFESTS.split_whitespace().map(String::from).collect();
        info.module_files = MODULE_FILES.split_whitespace().map(String::from).collect();
        info.program_folders = PROGRAM_FOLDERS.split_whitespace().map(String::from).collect();
        info
    }

    fn launch(&self, question: &Question) -> Launcher {
        let readers = [
            workspace::launch,
            package::launch,
            make::launch,
            tox::launch,
            hatch::launch,
            tasks::launch,
            pass_through::launch,
        ];
        let mut launcher = readers.iter().find_map(|read| read(question)).unwrap_or_default();
        launcher.env.extend(tasks::without_cache(question));
        launcher
    }

    fn tasks(&self, log: &TaskLog) -> Tasks {
        tox::tasks(log).unwrap_or_else(|| task_log::read(log))
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        suggest::suggest(project)
    }

    fn inner_exit(&self, failed: &Failed) -> Option<Exit> {
        let count = |programs: &[&str]| {
            let is_one = |command: &&Command| command.argv.first().is_some_and(|w| programs.contains(&program_name(w)));
            failed.launchers.iter().filter(is_one).count()
        };
        let killed = (count(&["yarn"]) > 0).then(|| package::yarn_signal(failed.text)).flatten();
        let under_tox = || (count(&["tox"]) > 0).then(|| tox::command_exit(failed.text)).flatten();
        killed.or_else(under_tox).or_else(|| make::recipe_exit(failed, count(&make::PROGRAMS)))
    }

    fn replayed(&self, input: &Input) -> bool {
        tasks::replayed(input.text)
    }
}
