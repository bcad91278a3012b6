//! Teaches flakehost to read and drive bats, the Bash test runner. docs/plugins.md walks through this crate.

#![forbid(unsafe_code)]

mod drive;
mod parse;

use flakehost_plugin::drive::{Command, Invocation, Project, Request, Suggestion, Unsupported};
use flakehost_plugin::{Confidence, Hook, Info, Input, Parsed, Plugin};

#[derive(Default)]
struct Bats;

flakehost_plugin::export!(Bats);

impl Plugin for Bats {
    fn info(&self) -> Info {
        Info::new("bats", env!("CARGO_PKG_VERSION"))
            .about("bats, the Bash test runner")
            .hooks([Hook::Parse, Hook::Drive, Hook::Suggest])
            .markers(["\nok ", "\nnot ok "])
            // bats prints TAP, so this must go before the built-in TAP parser.
            .priority(10)
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(input.is_log() && parse::is_bats(input.text))
    }

    fn parse(&self, input: &Input) -> Parsed {
        parse::parse(input.text)
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(command.find(&["bats"]).is_some())
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        drive::drive(request)
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        let has_suite = project.files.iter().any(|file| file.starts_with("test/") && file.ends_with(".bats"));
        Suggestion::new("bats --recursive test", Confidence::sure_if(has_suite))
    }
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::kit;

    use super::Bats;

    #[test]
    fn fixtures() {
        insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&Bats, path)));
    }

    #[test]
    fn conforms() {
        kit::assert_conforms(&Bats, "fixtures");
    }
}
