//! `deno test`: its console and its JUnit report. An id is `file > test`; steps cannot be selected, so they count
//! under their test.

mod console;

use flakehost_plugin::drive::{Command, Invocation, Project, RANDOM_ORDER, Request, Suggestion, Unsupported, Want};
use flakehost_plugin::shared::js::{self, Plan, Words};
use flakehost_plugin::shared::junit::{self, Entry, Repeats};
use flakehost_plugin::{Confidence, Framing, Hook, Info, Input, Parsed, Plugin, text};

#[derive(Default)]
pub struct Deno;

flakehost_plugin::register!(Deno);

const ONE_VALUE: &str = "-c -L --cert --conditions --config --ext --location --minimum-dependency-age --preload \
    --require --seed --junit-path --reporter --import-map --log-level";

const REPORTING_FLAGS: &str = "-q --quiet --reporter= --junit-path= --hide-stacktraces";

/// Where the console shows what the tests printed.
fn framing() -> Framing {
    let failure = r" ERRORS *$|------- (?:pre-test |post-test )?output -------$";
    let summary = r"(?:ok|FAILED) \| [0-9]+ passed";
    Framing::new(failure, summary)
}

impl Plugin for Deno {
    fn info(&self) -> Info {
        Info::new("deno", env!("CARGO_PKG_VERSION"))
            .about("deno test: console and JUnit")
            .id_pattern(r"^[^>]+\.\w+( > |$)")
            .hooks([Hook::Parse, Hook::Drive, Hook::Suggest])
            .reporting_flags(REPORTING_FLAGS.split(' '))
            .markers([" test from ", " tests from ", "ok | ", "FAILED | "])
            .framing(framing())
    }

    fn detect(&self, input: &Input) -> Confidence {
        let is_report = || junit::head(input).is_some_and(|head| head.root.value("name") == "deno test");
        Confidence::sure_if(if input.is_log() { console::detect(input.text) } else { is_report() })
    }

    fn parse(&self, input: &Input) -> Parsed {
        if input.is_log() {
            return console::parse(input);
        }
        let mut tests = std::collections::HashSet::new();
        junit::parse(input, Repeats::Distinct, |case| {
            let file = text::relative(case.suite_name(), input.dir.as_deref());
            let id = [&file, js::SEPARATOR, &case.name].concat();
            // A step follows its test, which has failed if the step did.
            let mut parents = id.match_indices(js::SEPARATOR).skip(1).take(20).map(|(at, _)| &id[..at]);
            let failed = case.failure().is_some();
            if parents.any(|parent| {
                tests.contains(&(parent.to_owned(), true)) || tests.contains(&(parent.to_owned(), failed))
            }) {
                return Entry::Ignored;
            }
            tests.insert((id.clone(), failed));
            let mut test = case.test(id);
            test.named(&case.name).in_file(&file);
            if let (Some(failure), Some(last)) = (case.failure(), test.attempts.last_mut()) {
                last.message = Some(console::message(&failure.text().lines().collect::<Vec<_>>()));
            }
            test.into()
        })
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(
            command.find(&["deno"]).and_then(|at| command.argv.get(at + 1)).is_some_and(|word| word == "test"),
        )
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        let can = |want: &Want| {
            matches!(
                want,
                Want::Only(_) | Want::Shuffled(_) | Want::RandomSeed(_) | Want::Workers(_) | Want::SameOrder(_)
            )
        };
        let plan = Plan::of("Deno", request, can)?;
        let mut invocation = Invocation::new(&request.command.argv).fails_with([1]);
        // Deno checks coverage only once every test has passed.
        invocation.goes_on = request.command.has_flag(&["--coverage-threshold"]);
        if request.earlier_order().is_some() && request.command.argv.iter().any(|word| word == "--shuffle") {
            invocation.order_not_kept = Some(RANDOM_ORDER.into());
        }
        if request.command.sealed {
            return Ok(invocation);
        }
        let mut words = Words::of(request, &["deno"], &["deno", "test"])?;
        if !words.subcommand(&["test"]) {
            return Err(Unsupported::new("the command is not `deno test`"));
        }
        if plan.chosen.is_some() && words.has(&["--fail-fast"]) {
            // Retrying only the failures could then pass a suite of which some files never ran.
            return Err(Unsupported::new("Deno does not say which files `--fail-fast` left out; leave that flag out"));
        }
        words.remove_switches(&["--watch"]);
        if request.keep_going {
            words.remove_switches(&["--fail-fast"]);
        }
        if let Some(workers) = plan.workers {
            words.remove_switches(&["--parallel"]);
            if workers > 1 {
                words.add(["--parallel"]);
                invocation.env("DENO_JOBS", flakehost_plugin::drive::EnvMode::Set, workers.to_string());
            }
        }
        if let Some(seed) = plan.shuffle {
            words.remove_switches(&["--shuffle"]);
            words.add([format!("--shuffle={seed}")]);
        }
        if let Some(seed) = plan.random_seed {
            words.remove_options(&["--seed"]);
            // V8 takes 0 to mean no seed.
            words.add([format!("--seed={}", seed % i32::MAX.unsigned_abs() + 1)]);
        }
        if let Some(tests) = plan.chosen {
            words.remove_options(&["--filter"]);
            words.remove_positionals(|flag| js::is_among(flag, ONE_VALUE).into());
            let parts = || tests.iter().map(|test| js::split(test.as_str()));
            if let Some(names) = parts().map(|(_, name)| name.map(js::escape)).collect::<Option<Vec<_>>>() {
                words.add(["--filter".into(), format!("/{}/", js::any_of(request, names))]);
            }
            words.add(js::distinct(parts().map(|(file, _)| format!("./{file}"))));
        }
        invocation.argv = words.join();
        Ok(invocation)
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        Suggestion::new("deno test", Confidence::maybe_if(project.has("deno.json") || project.has("deno.jsonc")))
    }
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::kit;

    use super::*;

    #[test]
    fn fixtures() {
        insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&Deno, path)));
    }

    #[test]
    fn only_replaces_the_selection_but_not_after_fail_fast() {
        let command = Command::new("deno test -A -c deno.json src -- extra".split(' '));
        let mut request = Request::new(command, vec![Want::Only(vec!["a_test.ts > sum (1)".into()])]);
        request.for_people = true;
        let expected = r"deno test -A -c deno.json --filter /^\W*(sum\W\(1\))\W*$/ ./a_test.ts -- extra";
        assert_eq!(Deno.drive(&request).unwrap().argv.join(" "), expected);
        request.command.argv.insert(2, "--fail-fast".into());
        assert!(Deno.drive(&request).is_err());
    }
}
