//! Gradle's test tasks. A test's id is `Class > method`, without the package, which newer consoles leave out.

mod console;
mod drive;
mod name;

use flakehost_plugin::drive::{Command, Invocation, Project, Request, Suggestion, Unsupported};
use flakehost_plugin::shared::junit::{self, Head, Repeats};
use flakehost_plugin::{Confidence, Hook, Info, Input, Parsed, Plugin};

const BUILD_FILES: [&str; 4] = ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];

/// The plugin.
#[derive(Default)]
pub struct Gradle;

flakehost_plugin::register!(Gradle);

const REPORTING_FLAGS: &str = "-q --quiet -w --warn -i --info -s --stacktrace -S --full-stacktrace --console= \
    --warning-mode=";

impl Plugin for Gradle {
    fn info(&self) -> Info {
        Info::new("gradle", env!("CARGO_PKG_VERSION"))
            .about("Gradle's test tasks: console output and XML reports")
            .id_pattern(" > |[#.]")
            .hooks([Hook::Parse, Hook::Drive, Hook::Suggest])
            .reporting_flags(REPORTING_FLAGS.split(' '))
            .markers(console::MARKERS)
            .reads(["gradlew"])
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(if input.is_log() {
            console::detect(input.text)
        } else {
            junit::head(input).is_some_and(is_ours)
        })
    }

    fn parse(&self, input: &Input) -> Parsed {
        if input.is_log() {
            return console::parse(input);
        }
        let mut tests = name::Tests::default();
        tests.jupiter = input.text.contains("org.junit.jupiter") || input.text.contains("()\" classname=");
        let mut parsed = junit::parse(input, Repeats::Distinct, |case| {
            let path = format!("{} > {}", case.classname, case.name);
            tests.add("", &path, case.test(&path).attempts);
            junit::Entry::Ignored
        });
        parsed.tests = tests.list;
        parsed
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(command.find(&drive::PROGRAMS).is_some())
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        drive::drive(request)
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        Suggestion::new(drive::usual(project), Confidence::sure_if(BUILD_FILES.iter().any(|file| project.has(file))))
    }
}

/// The report does not name its writer, but no other has these attributes in this order.
fn is_ours(head: Head) -> bool {
    head.root.name == "testsuite"
        && head.root.keys().eq(["name", "tests", "skipped", "failures", "errors", "timestamp", "hostname", "time"])
}

#[cfg(test)]
mod tests;
