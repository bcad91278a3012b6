//! Maven Surefire and Failsafe. A test's id is `package.Class#method`, or the class alone when its setup failed.

mod console;
mod drive;
mod name;

use flakehost_plugin::drive::{Command, Invocation, Project, Request, Suggestion, Unsupported};
use flakehost_plugin::shared::junit::{self, Head, Repeats};
use flakehost_plugin::{Confidence, Framing, Hook, Info, Input, Parsed, Plugin};

/// The plugin.
#[derive(Default)]
pub struct Surefire;

flakehost_plugin::register!(Surefire);

flakehost_plugin::patterns! {
    /// `To reproduce ordering use flag -Dsurefire.runOrder.random.seed=1234`
    SEED = r"use flag -D\w+\.runOrder\.random\.seed=([0-9]+)";
}

const REPORTING_FLAGS: &str = "-q --quiet -B --batch-mode -ntp --no-transfer-progress -e --errors -V \
    --show-version";

/// Where the console shows what the tests printed.
fn framing() -> Framing {
    let failure = r".* <<< (?:FAILURE|ERROR)!";
    let summary = r"(?:\[[A-Z]+\] )?Tests run: .*, Skipped: [0-9]+(?:, Flakes: [0-9]+)?$";
    let start = r"(?:\[INFO\] )? T E S T S$";
    Framing::new(failure, summary).start(start).output(start)
}

impl Plugin for Surefire {
    fn info(&self) -> Info {
        Info::new("surefire", env!("CARGO_PKG_VERSION"))
            .about("Maven Surefire and Failsafe: console output and XML reports")
            .id_pattern("[#.]")
            .hooks([Hook::Parse, Hook::Drive, Hook::Suggest])
            .reporting_flags(REPORTING_FLAGS.split(' '))
            .markers([console::COUNTS, console::BANNER])
            .framing(framing())
            .reads(["pom.xml", "mvnw"])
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
            return console::parse(input.text).with_seeds(input.text, &SEED);
        }
        junit::parse(input, Repeats::Distinct, |case| {
            let class = if case.classname.is_empty() { case.suite_name() } else { &case.classname };
            let mut test = case.test(name::id(class, &case.name));
            test.named(if case.name.is_empty() { class } else { &case.name });
            test.into()
        })
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(command.find(&drive::PROGRAMS).is_some())
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        drive::drive(request)
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        Suggestion::new(drive::usual(project), Confidence::sure_if(project.has("pom.xml")))
    }
}

/// Since 2.17 or so the report names its schema. Older ones hold the properties of the JVM that Maven started.
fn is_ours(head: Head) -> bool {
    let mut schemas = head.suite.keys().filter(|key| key.ends_with("chemaLocation")).map(|key| head.suite.value(key));
    schemas.any(|schema| schema.contains("surefire") || schema.contains("failsafe"))
        || ["surefire.test.class.path", "surefire.real.class.path", "maven.home"]
            .iter()
            .any(|name| head.property(name).is_some())
}

#[cfg(test)]
mod tests;
