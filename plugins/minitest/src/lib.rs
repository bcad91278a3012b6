//! Minitest, and Rails' tests, which are built on it. A test's id is `Class#test_name`.

mod console;
mod drive;

use flakehost_plugin::drive::{Command, Invocation, Project, Request, Suggestion, Unsupported};
use flakehost_plugin::shared::ruby;
use flakehost_plugin::{Confidence, Framing, Hook, Info, Input, Parsed, Plugin};

/// The plugin.
#[derive(Default)]
pub struct Minitest;

flakehost_plugin::register!(Minitest);

flakehost_plugin::patterns! {
    /// `Run options: --verbose --seed 1234`
    SEED = r"un options.* --seed[ =]([0-9]+)";
}

const REPORTING_FLAGS: &str = "-v --verbose --pride --backtrace --no-color --defer-output";

/// Where the console shows what the tests printed.
fn framing() -> Framing {
    let failure = r" *(?:[0-9]+\) )?(?:Failure|Error):\n.*#test_";
    let summary = r"[0-9]+ (?:runs|tests), [0-9]+ assertions, .* skips";
    let start = r".*?(?<own>(?:Run|Started with run) options.* --seed)";
    let output = r"# Running:$";
    Framing::new(failure, summary).start(start).output(output)
}

impl Plugin for Minitest {
    fn info(&self) -> Info {
        Info::new("minitest", env!("CARGO_PKG_VERSION"))
            .about("Minitest and Rails tests, with the common minitest-reporters")
            .id_pattern("#")
            .hooks([Hook::Parse, Hook::Drive, Hook::Suggest])
            .reporting_flags(REPORTING_FLAGS.split(' '))
            .markers(console::MARKERS)
            .framing(framing())
            .reads(["Gemfile", "bin/rails"].into_iter().chain(ruby::COVERAGE_SETTINGS))
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(input.is_log() && console::detect(input.text))
    }

    fn parse(&self, input: &Input) -> Parsed {
        console::parse(input).with_seeds(input.text, &SEED)
    }

    fn recognize(&self, command: &Command) -> Confidence {
        if drive::direct(command).is_some() {
            return Confidence::Sure;
        }
        // The task could as well start test-unit.
        Confidence::maybe_if(ruby::is_rake_test(command))
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        drive::drive(request)
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        let has_tests = project.files.iter().any(|file| file.starts_with("test/") && ruby::is_test_file(file));
        Suggestion::new(drive::usual(project), Confidence::sure_if(has_tests))
    }
}

#[cfg(test)]
mod tests;
