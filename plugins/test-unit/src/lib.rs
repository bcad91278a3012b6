//! Ruby's test-unit. A test's id is `Class#test_name`.

mod console;

use flakehost_plugin::drive::{
    Command, FailureExit, Invocation, Project, RANDOM_ORDER, Request, Suggestion, Unsupported, Want, remove_flags,
    remove_options,
};
use flakehost_plugin::shared::ruby;
use flakehost_plugin::{Confidence, Framing, Hook, Info, Input, Parsed, Plugin, TestId};

/// The plugin.
#[derive(Default)]
pub struct TestUnit;

flakehost_plugin::register!(TestUnit);

/// The files that may hold test-unit's options.
const SETTINGS: [&str; 3] = ["Rakefile", ".test-unit", "test-unit.yml"];

/// The script by which many projects start test-unit without Rake.
const SCRIPTS: [&str; 3] = ["test/run-test.rb", "test/run.rb", "test/run_test.rb"];

/// Where the console shows what the tests printed.
fn framing() -> Framing {
    let failure = r"={20,}\n(?:Failure|Error): ";
    let summary = r"[0-9]+ tests, [0-9]+ assertions, .* omissions";
    let start = r"Started$";
    Framing::new(failure, summary).start(start).output(start)
}

impl Plugin for TestUnit {
    fn info(&self) -> Info {
        Info::new("test-unit", env!("CARGO_PKG_VERSION"))
            .about("Ruby's test-unit")
            .id_pattern("#")
            .hooks([Hook::Parse, Hook::Drive, Hook::Suggest])
            .reporting_flags(["-v", "--verbose", "--use-color", "--no-use-color"])
            .markers(console::MARKERS)
            .framing(framing())
            .reads(["Gemfile"].into_iter().chain(SETTINGS).chain(SCRIPTS).chain(ruby::COVERAGE_SETTINGS))
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(input.is_log() && console::detect(input.text))
    }

    fn parse(&self, input: &Input) -> Parsed {
        console::parse(input.text)
    }

    /// Minitest has the same commands, and the output of the first run tells the two apart.
    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(direct(command).is_some()).max(Confidence::maybe_if(ruby::is_rake_test(command)))
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        let mut command = request.command.clone();
        if command.argv.is_empty() && !command.sealed {
            command.argv = usual(&request.project).split(' ').map(String::from).collect();
        }
        let at = direct(&command).filter(|_| !command.sealed);
        let mut invocation = Invocation::new(&command.argv).fails_with([1]);
        invocation.goes_on = ruby::has_threshold(&request.project);
        let settings = || command.argv.iter().chain(request.project.texts.values());
        if settings().any(|text| text.contains("stop-on-failure") || text.contains("stop_on_failure")) {
            // Its summary does not show that tests were left unrun.
            invocation.failure_exit = FailureExit::Unknown;
        }
        if request.earlier_order().is_some() && settings().any(|text| RANDOM.is_match(text)) {
            invocation.order_not_kept = Some(RANDOM_ORDER.into());
        }
        let mut args = at.map(|at| invocation.argv.split_off(at)).unwrap_or_default();
        let mut options = Vec::new();
        for want in request.changes() {
            let Want::Only(tests) = want else { return Err(Unsupported::want("test-unit", want)) };
            remove_options(&mut args, &["-n", "--name", "-t", "--testcase", "--location"]);
            options.extend(filters(tests));
        }
        if request.keep_going {
            remove_flags(&mut args, &["--stop-on-failure"]);
        }
        if !request.for_people {
            options.push("--verbose".into());
        }
        if at.is_some() {
            invocation.args(args).args(options);
        } else {
            ruby::add_test_options(&mut invocation, &options);
        }
        Ok(invocation)
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        let is_used = project.texts.values().any(|text| text.contains("test/unit") || text.contains("test-unit"));
        let script = SCRIPTS.into_iter().find(|script| project.has(script) && !project.has("Rakefile"));
        let command = script.map_or_else(|| usual(project).to_owned(), |script| format!("ruby {script}"));
        Suggestion::new(&command, Confidence::sure_if(is_used && (script.is_some() || project.has("Rakefile"))))
    }
}

flakehost_plugin::patterns! {
    /// `--order=random`, `self.test_order = :random`
    RANDOM = r"order\W+random";
}

fn usual(project: &Project) -> &'static str {
    if project.has("Gemfile") { "bundle exec rake test" } else { "rake test" }
}

/// The index from which the words reach test-unit itself.
fn direct(command: &Command) -> Option<usize> {
    let script = || command.argv.iter().position(|word| SCRIPTS.contains(&word.trim_start_matches("./")));
    ruby::after_test_file(command).or_else(|| Some(command.find(&["test-unit"]).or_else(script)? + 1))
}

/// The options that select these tests. No filter takes a class and a name together, so namesakes among them run too.
fn filters(tests: &[TestId]) -> [String; 2] {
    let parts = || tests.iter().map(|test| console::split(test.as_str()));
    let classes = ruby::any_of(parts().map(|(class, _)| class.rsplit("::").next().unwrap_or(class)));
    [format!(r"--testcase=/{classes}\z/"), format!(r"--name=/\A{}\z/", ruby::any_of(parts().map(|(_, name)| name)))]
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::kit;

    use super::*;

    #[test]
    fn fixtures() {
        insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&TestUnit, path)));
    }

    #[test]
    fn rake_is_steered_by_a_variable() {
        let only = vec![Want::Only(vec!["Cart::#add#test: a $b".into()])];
        let run = TestUnit.drive(&Request::new(Command::new(["rake", "test"]), only)).unwrap();
        assert_eq!(run.env[0].value, r#""--testcase=/(?:#add)\W*\z/" "--name=/\A(?:test:\Wa\W\x24b)\W*\z/" --verbose"#);
    }
}
