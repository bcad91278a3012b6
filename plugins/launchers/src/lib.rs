//! The programs that start test runners: package managers, make, task runners, and those that pass a command through.

mod make;
mod package;
mod pass_through;
mod signals;
mod tasks;
#[cfg(test)]
mod tests;

use flakehost_plugin::drive::{Command, program_name};
use flakehost_plugin::launch::{Exit, Failed, Launcher, Question};
use flakehost_plugin::{Hook, Info, Input, Plugin};

/// The launchers that flakehost knows by itself.
#[derive(Default)]
pub struct Launchers;

flakehost_plugin::register!(Launchers);

impl Plugin for Launchers {
    fn info(&self) -> Info {
        Info::new("launchers", env!("CARGO_PKG_VERSION"))
            .about("npm, make, uv, tox, Turborepo, Nx and other programs that start a runner")
            .hooks([Hook::Launch])
            // Any other plugin that knows a command knows it better.
            .priority(-1)
            .reads([&make::FILES[..], &package::FILES, &pass_through::FILES, &tasks::files()].concat())
    }

    fn launch(&self, question: &Question) -> Launcher {
        let readers = [package::launch, make::launch, tasks::launch, pass_through::launch];
        let mut launcher = readers.iter().find_map(|read| read(question)).unwrap_or_default();
        launcher.env = tasks::without_cache(question);
        launcher
    }

    fn inner_exit(&self, failed: &Failed) -> Option<Exit> {
        let count = |programs: &[&str]| {
            let is_one = |command: &&Command| command.argv.first().is_some_and(|w| programs.contains(&program_name(w)));
            failed.launchers.iter().filter(is_one).count()
        };
        let killed = (count(&["yarn"]) > 0).then(|| package::yarn_signal(failed.text)).flatten();
        killed.or_else(|| make::recipe_exit(failed, count(&make::PROGRAMS)))
    }

    fn replayed(&self, input: &Input) -> bool {
        tasks::replayed(input.text)
    }
}
