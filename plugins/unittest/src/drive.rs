//! Steers unittest through a helper that `sitecustomize` loads, or by test names where those are enough.

use flakehost_plugin::TestId;
use flakehost_plugin::drive::{
    Command, EnvMode, Invocation, Request, Unsupported, WORKER_SPLIT, Want, program_name, remove_flags, remove_options,
};
use serde::Serialize;

const REPORT: &str = "unittest.jsonl";
const HELPERS: [(&str, &str); 2] = [
    ("sitecustomize.py", include_str!("../helper/sitecustomize.py")),
    ("flakehost_unittest.py", include_str!("../helper/flakehost_unittest.py")),
];

/// Launchers that keep our environment, or our files, from Python.
const ISOLATING: &str = "docker docker-compose podman kubectl ssh sudo tox vagrant -I -E -S";

#[derive(Clone, Copy, PartialEq)]
pub enum Runner {
    Unittest,
    Django,
}

/// The runner that a command starts, and the index of its first argument.
pub fn runner(command: &Command) -> Option<(Runner, usize)> {
    command.argv.windows(2).zip(2..).find_map(|(pair, start)| match (program_name(&pair[0]), pair[1].as_str()) {
        ("-m", "unittest" | "xmlrunner") | (_, "-munittest") => Some((Runner::Unittest, start)),
        ("manage.py" | "django-admin" | "django", "test") => Some((Runner::Django, start)),
        _ => None,
    })
}

/// What the helper reads.
#[derive(Default, Serialize)]
struct Plan<'a> {
    tests: Option<&'a [TestId]>,
    left_out: Option<&'a [TestId]>,
    in_order: bool,
    reversed: bool,
    shuffle_seed: Option<u32>,
    repeat: u32,
    random_seed: Option<u32>,
    list: bool,
    /// Whether the suite must be flattened, which a plain run must not do to a suite class of the user's.
    rearranged: bool,
    keep_going: bool,
    gating: bool,
    report: Option<&'a str>,
}

impl Plan<'_> {
    /// Whether names on the command line can say all this. Django sorts the tests that it is given.
    fn fits_arguments(&self, runner: Runner) -> bool {
        let is_plain =
            !self.reversed && !self.list && self.shuffle_seed.or(self.random_seed).is_none() && self.repeat == 1;
        let is_sorted = runner == Runner::Django && self.in_order && self.tests.is_some_and(|tests| tests.len() > 1);
        is_plain && !is_sorted && self.left_out.is_none() && self.tests.is_none_or(|tests| !tests.is_empty())
    }
}

pub fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let usual = Command::new(["python3", "-m", "unittest"]);
    let command = if request.command.argv.is_empty() && !request.command.sealed { &usual } else { &request.command };
    let found = runner(command).filter(|_| !command.sealed);
    let mut invocation = Invocation::new(&command.argv).fails_with([1]);
    let report = (!request.for_people).then_some(REPORT);
    let mut plan =
        Plan { repeat: 1, keep_going: request.keep_going, gating: request.gating, report, ..Plan::default() };
    let mut workers = None;
    for want in request.changes() {
        match want {
            Want::Only(tests) => plan.tests = plan.tests.or(Some(tests)),
            Want::Sequence(tests) => (plan.tests, plan.in_order) = (Some(&tests[..]), true),
            Want::Reversed => plan.reversed = true,
            Want::Shuffled(seed) => plan.shuffle_seed = Some(*seed),
            Want::Repeat(times) => plan.repeat = *times,
            Want::RandomSeed(seed) => plan.random_seed = Some(*seed),
            Want::HashSeed(seed) => _ = invocation.env("PYTHONHASHSEED", EnvMode::Set, seed.to_string()),
            Want::List => plan.list = true,
            Want::Except(tests) => plan.left_out = Some(tests),
            Want::Workers(count) if *count <= 1 || matches!(found, Some((Runner::Django, _))) => workers = Some(*count),
            _ => return Err(Unsupported::want("unittest", want)),
        }
    }
    plan.rearranged =
        plan.tests.or(plan.left_out).is_some() || plan.reversed || plan.shuffle_seed.is_some() || plan.repeat != 1;
    let is_steered = plan.rearranged || plan.list || plan.random_seed.is_some();
    if is_steered && workers > Some(1) && !found.is_some_and(|(runner, _)| plan.fits_arguments(runner)) {
        return Err(Unsupported::new("Django's workers cannot be given an order or a seed"));
    }

    let mut needs_helper = is_steered || !request.for_people;
    if let Some((runner, start)) = found {
        let mut args = invocation.argv.split_off(start);
        let is_isolating = |word: &String| {
            word.starts_with("PYTHONPATH=") || ISOLATING.split(' ').any(|known| known == program_name(word))
        };
        let is_isolated = invocation.argv.iter().any(is_isolating);
        if is_isolated && (!plan.fits_arguments(runner) || !invocation.env.is_empty()) {
            return Err(Unsupported::new("the command keeps flakehost's environment from Python"));
        }
        // `coverage run` would replace the whole suite's data, which a later step may check.
        if request.no_thresholds && !request.for_people && command.find(&["coverage"]).is_some_and(|at| at < start) {
            invocation.env("COVERAGE_FILE", EnvMode::Set, request.scratch_path("coverage"));
        }
        if request.keep_going {
            remove_flags(&mut args, &["-f", "--failfast"]);
        }
        if plan.tests.is_some() {
            remove_options(&mut args, &["-k"]);
        }
        // Django's own labels spare it the import of every other test, and the setup of their databases.
        let by_name = is_isolated || request.for_people || runner == Runner::Django;
        if let Some(tests) = plan.tests.filter(|_| by_name && plan.fits_arguments(runner)) {
            let top = replace_selection(&mut args, runner, tests);
            if let Some(top) = top.filter(|top| top != ".") {
                if is_isolated {
                    return Err(Unsupported::new(
                        "tests found below another top folder cannot be named to this command",
                    ));
                }
                invocation.env("PYTHONPATH", EnvMode::PrependPath, top);
            }
            needs_helper = !request.for_people;
        }
        needs_helper &= !is_isolated;
        if runner == Runner::Django {
            let is_parallel = args.iter().any(|word| word.starts_with("--parallel"));
            if is_parallel && !is_steered && request.earlier_order().is_some() {
                invocation.order_not_kept = Some(WORKER_SPLIT.into());
            }
            // The last use of an option wins.
            args.extend(invocation.earlier_seed(request).map(|seed| format!("--shuffle={seed}")));
            args.extend(
                workers.or((is_steered && is_parallel).then_some(1)).map(|count| format!("--parallel={count}")),
            );
        } else if is_isolated && !request.for_people {
            args.push("-v".into());
        }
        invocation.args(args);
    } else {
        invocation.drop_seed(request);
    }
    if needs_helper {
        let json = serde_json::to_string(&plan).map_err(|error| Unsupported::new(error.to_string()))?;
        invocation.files.extend(HELPERS.map(|(name, source)| (name.into(), source.into())));
        invocation.files.insert("flakehost_unittest.json".into(), json);
        invocation.reports.extend(report.map(String::from));
        invocation.env("PYTHONPATH", EnvMode::PrependPath, &request.scratch);
    }
    Ok(invocation)
}

/// Adds a module that `sitecustomize` knows, by its name and source. The command may have no other helper.
pub fn load_hook(request: &Request, invocation: &mut Invocation, (module, hook): (&str, &str)) {
    let (name, source) = HELPERS[0];
    if invocation.files.insert(name.into(), source.into()).is_none() {
        invocation.env("PYTHONPATH", EnvMode::PrependPath, &request.scratch);
    }
    invocation.files.insert(format!("{module}.py"), hook.into());
}

/// Puts these names in place of the user's, or of discovery. Returns the folder that discovery imported them from.
fn replace_selection(args: &mut Vec<String>, runner: Runner, tests: &[TestId]) -> Option<String> {
    const OPTIONS: &str = "--durations -o --output --output-file --outsuffix --settings --pythonpath --testrunner \
        --tag --exclude-tag --parallel --shuffle -p --pattern -t --top-level-directory";
    let mut top = None;
    if runner == Runner::Unittest {
        remove_options(args, &["-p", "--pattern"]);
        let start = remove_options(args, &["-s", "--start-directory"]).pop();
        top = remove_options(args, &["-t", "--top-level-directory"]).pop().or(start);
    }
    let (mut names, mut is_value) = (Vec::new(), false);
    args.retain(|word| {
        let is_verbosity = runner == Runner::Django && (word == "-v" || word == "--verbosity");
        let takes_value = is_verbosity || OPTIONS.split(' ').any(|option| option == word);
        let is_kept = std::mem::replace(&mut is_value, takes_value) || word.starts_with('-');
        names.extend((!is_kept).then(|| word.clone()));
        is_kept
    });
    if names.first().is_some_and(|name| name == "discover") {
        // `discover START PATTERN TOP`
        top = names.get(3).cloned().or(top).or(names.get(1).cloned());
    }
    let at = if is_value { args.len().saturating_sub(1) } else { args.len() };
    args.splice(at..at, tests.iter().map(TestId::to_string));
    top
}

#[cfg(test)]
mod tests {
    use super::*;

    fn for_people(command: &str, want: Want) -> Result<Invocation, Unsupported> {
        let mut request = Request::new(Command::new(command.split_whitespace()), vec![want]);
        request.for_people = true;
        drive(&request)
    }

    #[test]
    fn a_person_gets_names_that_import_as_discovery_did() {
        let want = Want::Sequence(vec!["m.A.b".into(), "m.A.a".into()]);
        let invocation = for_people("python -m unittest discover -s tests -b -k pay", want).unwrap();
        assert_eq!(invocation.argv.join(" "), "python -m unittest -b m.A.b m.A.a");
        assert_eq!((invocation.env[0].name.as_str(), invocation.env[0].value.as_str()), ("PYTHONPATH", "tests"));
        assert!(invocation.files.is_empty());
    }

    #[test]
    fn only_django_has_workers() {
        let django = for_people("python manage.py test shop", Want::Workers(4));
        assert_eq!(django.unwrap().argv.join(" "), "python manage.py test shop --parallel=4");
        assert!(for_people("python -m unittest", Want::Workers(4)).is_err());
    }

    #[test]
    fn an_order_is_refused_where_the_helper_cannot_load() {
        assert!(for_people("python -I -m unittest", Want::Reversed).is_err());
    }
}
