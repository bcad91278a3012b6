//! AVA. An id is the title as the console shows it: after the file's short name, when the command runs several files.

mod console;

use flakehost_plugin::drive::{Command, Invocation, Project, Request, Suggestion, Unsupported, Want};
use flakehost_plugin::shared::js::{self, Plan, Words};
use flakehost_plugin::{Confidence, Framing, Hook, Info, Input, Parsed, Plugin, TestId};

/// The plugin.
#[derive(Default)]
pub struct Ava;

flakehost_plugin::register!(Ava);

const SEPARATOR: &str = " › ";

impl Plugin for Ava {
    fn info(&self) -> Info {
        Info::new("ava", env!("CARGO_PKG_VERSION"))
            .about("AVA's console")
            .hooks([Hook::Parse, Hook::Drive, Hook::Suggest])
            .reporting_flags(["-v", "--verbose", "--color", "--no-color"])
            .markers(console::MARKERS)
            .framing(Framing::new(r"  ✘ \[fail\]: ", r"  [0-9]+ (?:test|hook)s? failed$"))
            .reads(["package.json"])
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(input.is_log() && console::detect(&js::repair(input.text)))
    }

    fn parse(&self, input: &Input) -> Parsed {
        console::parse(&js::repair(input.text))
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(command.find(&["ava"]).is_some())
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        let plan =
            Plan::of("AVA", request, |want| matches!(want, Want::Only(_) | Want::Workers(_) | Want::SameOrder(_)))?;
        let mut invocation = Invocation::new(&request.command.argv).fails_with([1]);
        invocation.goes_on = js::is_measured(request);
        if request.command.sealed {
            return Ok(invocation);
        }
        let mut words = Words::of(request, &["ava"], &["npx", "ava"])?;
        words.remove_switches(&["--watch", "-w"]);
        if request.keep_going {
            words.remove_switches(&["--fail-fast", "--no-fail-fast"]);
            words.add((!request.for_people).then_some("--no-fail-fast"));
        }
        if let Some(workers) = plan.workers {
            words.remove_options(&["--concurrency", "-c"]);
            words.add([format!("--concurrency={workers}")]);
        }
        if let Some(tests) = &plan.chosen {
            // The user's files stay, since the start of each id depends on which files run.
            words.remove_options(&["--match", "-m"]);
            words.add(js::distinct(tests.iter().flat_map(patterns)).iter().map(|title| format!("--match={title}")));
        }
        invocation.argv = words.join();
        Ok(invocation)
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        js::suggest(project, "ava", "ava")
    }
}

/// What `--match` must be given. A title may itself hold the separator, so each ending of the id may be the title.
fn patterns(test: &TestId) -> impl Iterator<Item = String> {
    let id = test.as_str();
    let starts = std::iter::once(0).chain(id.match_indices(SEPARATOR).map(|(at, _)| at + SEPARATOR.len()));
    // Nothing can be escaped. `*` stands in for what would negate the pattern, be taken off as a quote, or is lost in an id.
    starts.map(|at| id[at..].replace([' ', '!', '"', '\'', '\\'], "*"))
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::kit;

    use super::*;

    #[test]
    fn fixtures() {
        insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&Ava, path)));
    }

    #[test]
    fn only_keeps_the_files_and_never_negates() {
        let only = vec![Want::Only(vec!["cart › !a b".into()])];
        let run = Ava.drive(&Request::new(Command::new(["ava", "test/", "-m", "old"]), only)).unwrap();
        assert_eq!(run.argv, ["ava", "test/", "--match=*a*b", "--match=cart*›**a*b"]);
    }
}
