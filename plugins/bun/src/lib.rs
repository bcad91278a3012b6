//! `bun test`: its console and its JUnit report. An id is `file > group > title`.

mod console;

use flakehost_plugin::drive::{Command, Invocation, Project, Request, Suggestion, Unsupported, Want};
use flakehost_plugin::shared::js::{self, Plan, Words};
use flakehost_plugin::shared::junit::{self, Repeats};
use flakehost_plugin::{Confidence, Framing, Hook, Info, Input, Parsed, Plugin, text};

#[derive(Default)]
pub struct Bun;

flakehost_plugin::register!(Bun);

const ONE_VALUE: &str = "-r -c -d -l --preload --require --import --config --cwd --env-file --define --loader --timeout \
    --conditions --tsconfig-override --rerun-each --retry --seed --coverage-reporter --coverage-dir --reporter \
    --reporter-outfile --max-concurrency --path-ignore-patterns";

flakehost_plugin::patterns! {
    /// ` --seed=1234`
    SEED = r"\n --seed=([0-9]+)";
}

const REPORTING_FLAGS: &str = "--reporter= --reporter-outfile= --dots --only-failures --coverage-reporter=";

/// Where the console shows what the tests printed.
fn framing() -> Framing {
    let failure = r"(?:\(fail\)|✗) ";
    let summary = r"Ran [0-9]+ tests? across ";
    let start = r"bun test v[0-9]";
    Framing::new(failure, summary).start(start).output(start)
}

impl Plugin for Bun {
    fn info(&self) -> Info {
        Info::new("bun", env!("CARGO_PKG_VERSION"))
            .about("bun test: console and JUnit")
            .id_pattern(r"^[^>]+\.\w+( > |$)")
            .hooks([Hook::Parse, Hook::Drive, Hook::Suggest])
            .reporting_flags(REPORTING_FLAGS.split(' '))
            .markers(["bun test v", " across "])
            .framing(framing())
            .reads(["package.json", "bunfig.toml"])
    }

    fn detect(&self, input: &Input) -> Confidence {
        let is_report = || junit::head(input).is_some_and(|head| head.root.value("name") == "bun test");
        Confidence::sure_if(if input.is_log() { console::detect(input.text) } else { is_report() })
    }

    fn parse(&self, input: &Input) -> Parsed {
        if input.is_log() {
            return console::parse(input).with_seeds(input.text, &SEED);
        }
        // A retry is written just as two tests with one name are.
        junit::parse(input, Repeats::Distinct, |case| {
            let file =
                text::relative(case.suites.first().map_or(&case.file, |suite| &suite.name), input.dir.as_deref());
            let groups = case.suites.iter().skip(1).map(|suite| &*suite.name);
            let titles: Vec<&str> = groups.chain([&*case.name]).collect();
            let mut test = case.test(id(&file, &titles.join(js::SEPARATOR)));
            test.named(&case.name).in_file(&file);
            test.into()
        })
    }

    fn recognize(&self, command: &Command) -> Confidence {
        let subcommand = |at: usize| command.argv[at + 1..].iter().find(|word| !word.starts_with('-'));
        Confidence::sure_if(command.find(&["bun"]).and_then(subcommand).is_some_and(|word| word == "test"))
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        let can =
            |want: &Want| matches!(want, Want::Only(_) | Want::Shuffled(_) | Want::Workers(1) | Want::SameOrder(_));
        let plan = Plan::of("Bun", request, can)?;
        let mut invocation = Invocation::new(&request.command.argv).fails_with([1]);
        // Bun exits 1 for a missed threshold and prints nothing, so a failed test would hide it.
        invocation.goes_on = request.project.mentions("bunfig.toml", "coverageThreshold");
        if request.command.sealed {
            invocation.drop_seed(request);
            return Ok(invocation);
        }
        let mut words = Words::of(request, &["bun"], &["bun", "test"])?;
        let test = words.args.iter().position(|word| word == "test");
        words.head.extend(words.args.drain(..=test.ok_or_else(|| Unsupported::new("the command is not `bun test`"))?));
        words.remove_switches(&["--watch"]);
        if request.keep_going {
            words.remove_switches(&["--bail"]);
        }
        if request.no_retries {
            words.remove_options(&["--retry"]);
        }
        if request.no_thresholds {
            words.remove_switches(&["--coverage"]);
        }
        if plan.workers.is_some() {
            words.remove_switches(&["--concurrent", "--parallel"]);
        }
        if let Some(seed) = plan.shuffle.map(i128::from).or(invocation.earlier_seed(request)) {
            words.remove_options(&["--seed"]);
            words.add(["--randomize".into(), format!("--seed={seed}")]);
        }
        if let Some(tests) = plan.chosen {
            words.remove_options(&["-t", "--test-name-pattern", "--grep"]);
            words.remove_positionals(|flag| js::is_among(flag, ONE_VALUE).into());
            let parts = || tests.iter().map(|test| js::split(test.as_str()));
            // Without `./` a path is only a filter.
            words.add(js::distinct(parts().map(|(file, _)| format!("./{file}"))));
            if let Some(names) = parts().map(|(_, titles)| titles.map(js::titles_pattern)).collect::<Option<Vec<_>>>() {
                words.add(["-t".into(), js::any_of(request, names)]);
            }
        }
        invocation.argv = words.join();
        Ok(invocation)
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        let locked = Confidence::maybe_if(project.has("bun.lock") || project.has("bun.lockb"));
        Suggestion::new("bun test", Confidence::sure_if(project.mentions("package.json", "\"bun test")).max(locked))
    }
}

/// The title under which Bun reports a failed hook.
const HOOK: &str = "(unnamed)";

/// A hook's id selects its whole group.
fn id(file: &str, titles: &str) -> String {
    let titles = titles.strip_suffix(HOOK).map_or(titles.into(), |group| format!("{group}*"));
    if file.is_empty() { titles } else { [file, js::SEPARATOR, &titles].concat() }
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::kit;

    use super::*;

    #[test]
    fn fixtures() {
        insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&Bun, path)));
    }

    #[test]
    fn only_replaces_the_selection() {
        let command = Command::new("bun test src --preload env.ts -t old".split(' '));
        let mut request = Request::new(command, vec![Want::Only(vec!["a.test.ts > sum (1)".into()])]);
        request.for_people = true;
        assert_eq!(
            Bun.drive(&request).unwrap().argv.join(" "),
            r"bun test --preload env.ts ./a.test.ts -t ^\W*(sum\W\(1\))\W*$"
        );
    }
}
