//! Cucumber for Ruby and cucumber-js. An id is `features/cart.feature::adds tax`. The rows of an outline share one,
//! unless their values are in its name.

mod console;
mod drive;
mod json;
mod messages;

use flakehost_plugin::drive::{Command, Invocation, Project, Request, Suggestion, Unsupported};
use flakehost_plugin::shared::js;
use flakehost_plugin::{Attempt, Confidence, Framing, Hook, Info, Input, Outcome, Parsed, Plugin, Test, text};

/// The plugin.
#[derive(Default)]
pub struct Cucumber;

flakehost_plugin::register!(Cucumber);

/// Where the console shows what the tests printed.
fn framing() -> Framing {
    let failure =
        r"1\) Scenario: |Failed scenarios:\n  1\) |(?:      .*\n)+?      \S+\.feature:[0-9]+:in |\(::\) failed steps";
    let summary = r"[0-9]+ scenarios? \(";
    Framing::new(failure, summary)
}

impl Plugin for Cucumber {
    fn info(&self) -> Info {
        Info::new("cucumber", env!("CARGO_PKG_VERSION"))
            .about("Cucumber for Ruby and cucumber-js: console, JSON and messages")
            .id_pattern("::")
            .hooks([Hook::Parse, Hook::Drive, Hook::Suggest])
            .reporting_flags(["-f=", "--format=", "-o=", "--out=", "--format-options=", "--color", "--no-color"])
            .markers(["0 scenarios", " scenarios (", " scenario (", "\"elements\""])
            .framing(framing())
            .reads(["package.json", "Gemfile"].into_iter().chain(drive::RUBY_PROFILES).chain(drive::JS_PROFILES))
    }

    fn detect(&self, input: &Input) -> Confidence {
        let text = input.text;
        Confidence::sure_if(messages::detect(text) || json::detect(text) || input.is_log() && console::detect(text))
    }

    fn parse(&self, input: &Input) -> Parsed {
        match input.text {
            text if messages::detect(text) => messages::parse(input),
            text if json::detect(text) || text.trim() == "[]" => json::parse(input),
            _ => console::parse(input),
        }
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(drive::program(command).is_some())
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        drive::drive(request)
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        // A project that has features most often has unit tests too, and those come first.
        let has_features = project.files.iter().any(|file| file.ends_with(".feature"));
        let has_steps = project.files.iter().any(|file| file.starts_with("features/") && file.ends_with(".rb"));
        js::suggest(project, "@cucumber/cucumber", "cucumber-js").or_else(|| {
            Suggestion::new(&drive::usual_in_ruby(project).join(" "), Confidence::maybe_if(has_features && has_steps))
        })
    }
}

fn scenario(input: &Input, file: &str, name: &str, attempt: Attempt) -> Test {
    let file = text::relative(file, input.dir.as_deref());
    let mut test = Test::new(format!("{file}::{name}"), attempt);
    test.named(name).in_file(&file);
    test
}

flakehost_plugin::patterns! {
    /// `./features/steps/cart.rb:1:in 'block'`
    RUBY_FRAME = r"^\s*(\S.*?):(\d+):in [`']";
}

/// A failure, without its stack.
fn failure<'a>(lines: impl IntoIterator<Item = &'a str>) -> Attempt {
    let message = js::message(lines.into_iter().take_while(|line| !RUBY_FRAME.is_match(line)));
    Attempt::new(Outcome::Failed, &message)
}

/// A scenario that cucumber-js left pending. That fails the run, unless it has `--no-strict`.
fn pending(input: &Input) -> Attempt {
    if input.succeeded == Some(true) { Outcome::Skipped.into() } else { failure(["Pending"]) }
}

#[test]
fn fixtures() {
    insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(flakehost_plugin::kit::snapshot(&Cucumber, path)));
}
