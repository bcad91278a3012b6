//! Cypress: the console of `cypress run`, and its JUnit reports. An id is `spec file's name > full title`.

use flakehost_plugin::drive::{Command, FailureExit, Invocation, Project, Request, Suggestion, Unsupported, Want};
use flakehost_plugin::shared::js::{self, Plan, Words, outline};
use flakehost_plugin::shared::junit::{self, Repeats};
use flakehost_plugin::{Confidence, Ending, Format, Hook, Info, Input, Parsed, Plugin, Results, patterns, text};

#[derive(Default)]
pub struct Cypress;

flakehost_plugin::register!(Cypress);

patterns! {
    /// `  Running:  cart.cy.js                       (1 of 3)`
    RUNNING = r"^ *Running: +(\S.*?) +\(([0-9]+) of ([0-9]+)\)$";
}

const REPORTING_FLAGS: &str = "-q --quiet -r= --reporter= -o= --reporter-options=";

impl Plugin for Cypress {
    fn info(&self) -> Info {
        Info::new("cypress", env!("CARGO_PKG_VERSION"))
            .about("Cypress: console and JUnit")
            .hooks([Hook::Parse, Hook::Drive, Hook::Suggest])
            .reporting_flags(REPORTING_FLAGS.split(' '))
            // Each spec prints a Mocha report.
            .priority(10)
            .markers(["Running:  "])
            .reads(["package.json"])
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(match input.format {
            Format::Log => text::lines_with(input.text, "Running:  ").any(|line| RUNNING.is_match(line.trim_end())),
            _ => reported_spec(input).is_some(),
        })
    }

    fn parse(&self, input: &Input) -> Parsed {
        let Some(spec) = reported_spec(input) else { return console(input.text) };
        junit::parse(input, Repeats::Distinct, |case| {
            let mut test = case.test([js::file_name(&spec), js::SEPARATOR, case.name.trim()].concat());
            test.named(&case.classname).in_file(&spec);
            test.into()
        })
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(command.find(&["cypress"]).is_some_and(|at| command.argv[at..].contains(&"run".into())))
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        let plan =
            Plan::of("Cypress", request, |want| matches!(want, Want::Only(_) | Want::Workers(1) | Want::SameOrder(_)))?;
        let mut invocation = Invocation::new(&request.command.argv).fails_with([1]);
        if !request.command.has_flag(&["--posix-exit-codes"]) {
            invocation.failure_exit = FailureExit::Count;
        }
        if request.command.sealed {
            return Ok(invocation);
        }
        let mut words = Words::of(request, &["cypress"], &["npx", "cypress", "run"])?;
        if let Some(tests) = plan.chosen {
            // Cypress selects whole specs.
            let globs = js::distinct(tests.iter().map(|test| format!("**/{}", js::split(test.as_str()).0)));
            words.remove_options(&["--spec", "-s"]);
            words.add(["--spec".into(), globs.join(",")]);
        }
        invocation.argv = words.join();
        Ok(invocation)
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        js::suggest(project, "cypress", "cypress run")
    }
}

/// The spec of a JUnit report, which names it on an empty first suite.
fn reported_spec(input: &Input) -> Option<String> {
    let suite = junit::head(input)?.suite;
    let file = suite.value("file");
    (suite.value("name") == "Root Suite" && (file.contains("cypress") || file.contains(".cy."))).then(|| file.into())
}

fn console(log: &str) -> Parsed {
    let heading = |(at, line): (usize, &str)| {
        let found = RUNNING.captures(Some(line.trim_end()).filter(|line| line.contains("Running:  "))?)?;
        // A long name goes on in the next line.
        let rest = log[at..].lines().nth(1).filter(|line| text::indent(line) > 4).unwrap_or("");
        Some((at, [&found[1], rest.trim()].concat()))
    };
    let specs: Vec<(usize, String)> = text::lines(log).filter_map(heading).collect();
    let (mut results, mut ending, mut owned) = (Results::default(), Ending::CutOff, Vec::new());
    let mut worst = Ending::Finished;
    for (index, (start, spec)) in specs.iter().enumerate() {
        let section = &log[*start..specs.get(index + 1).map_or(log.len(), |(next, _)| *next)];
        let finished = section.find("(Run Finished)");
        let section = &section[..finished.unwrap_or(section.len())];
        let prefix = [js::file_name(spec), js::SEPARATOR].concat();
        worst = worst.max(outline::read(&js::repair(section), &prefix, &mut results));
        if section.contains("Oops...we found an error preparing this test file") {
            results.error(format!("{spec} could not be prepared"));
        }
        ending = if finished.is_some() { worst } else { Ending::CutOff };
        owned.push(*start..start + section.len());
    }
    let mut parsed = results.finish(ending);
    parsed.owned = owned;
    parsed
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::kit;

    use super::*;

    #[test]
    fn fixtures() {
        insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&Cypress, path)));
    }

    #[test]
    fn only_runs_the_specs_of_the_tests() {
        let only = Want::Only(vec!["a.cy.js > adds".into(), "b.cy.js > pays".into(), "a.cy.js > rounds".into()]);
        let request = Request::new(Command::new(["cypress", "run", "--spec", "old", "--e2e"]), vec![only]);
        assert_eq!(Cypress.drive(&request).unwrap().argv.join(" "), "cypress run --e2e --spec **/a.cy.js,**/b.cy.js");
    }
}
