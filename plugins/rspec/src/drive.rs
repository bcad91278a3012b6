//! Steers RSpec with its own options and a required helper.

use flakehost_plugin::drive::{EnvMode, Invocation, Project, Request, Unsupported, Want, remove_flags, remove_options};
use flakehost_plugin::{TestId, regex};

const HELPER: &str = "flakehost_rspec.rb";

/// The key in a run's ordering which says that its seed shuffled only the groups that ask for that.
pub const DEFINED_ORDER: &str = "defined";

/// The options that take a value in the next word, but for those that select examples.
const TAKES_VALUE: &str = "-I -r --require -O --options --order --seed -f --format -o --out --deprecation-out -t --tag \
    --failure-exit-code --error-exit-code --drb-port --default-path";

pub fn usual(project: &Project) -> &'static str {
    if project.has("Gemfile") { "bundle exec rspec" } else { "rspec" }
}

/// A Ruby string in which nothing is interpolated.
pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"))
}

/// The file and description. A log that is cut short names no file.
fn split(test: &TestId) -> (Option<&str>, &str) {
    let id = test.as_str();
    id.split_once("::").filter(|(file, _)| file.contains('.')).map_or((None, id), |(file, title)| (Some(file), title))
}

pub fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let mut command = request.command.clone();
    if command.argv.is_empty() && !command.sealed {
        command.argv = usual(&request.project).split(' ').map(String::from).collect();
    }
    let direct = command.find(&["rspec"]).filter(|_| !command.sealed);
    let parallel = command.find(&["parallel_rspec"]).is_some();
    let (mut options, mut plan, mut selected) = (Vec::<String>::new(), Vec::new(), None);
    for want in request.changes() {
        match want {
            Want::Only(tests) => selected = selected.or(Some(tests)),
            Want::Sequence(tests) if !parallel => {
                selected = Some(tests);
                plan.push("order: :given".to_owned());
            }
            Want::Reversed if !parallel => plan.push("order: :reversed".into()),
            Want::Shuffled(seed) => options.extend(["--order".into(), format!("rand:{seed}")]),
            Want::Repeat(times) => plan.push(format!("repeat: {times}")),
            Want::RandomSeed(seed) => plan.push(format!("seed: {seed}")),
            Want::Workers(1) if direct.is_some() => {}
            Want::List => options.push("--dry-run".into()),
            _ => return Err(Unsupported::want("RSpec", want)),
        }
    }
    let chosen_code = remove_options(&mut command.argv.clone(), &["--failure-exit-code"]).pop();
    let code = chosen_code.and_then(|code| code.parse().ok()).unwrap_or(1);
    let mut invocation = Invocation::new(&command.argv).fails_with([code]);
    let mut args = direct.map(|at| invocation.argv.split_off(at + 1)).unwrap_or_default();
    if let Some(earlier) = request.earlier_order() {
        // These read the failures that the latest run saved.
        remove_flags(&mut args, &["--only-failures", "-n", "--next-failure"]);
        let order = if earlier.ordering.contains_key(DEFINED_ORDER) { "defined" } else { "rand" };
        options.extend(
            invocation.earlier_seed(request).into_iter().flat_map(|seed| ["--order".into(), format!("{order}:{seed}")]),
        );
    }
    if options.iter().any(|option| option == "--order") {
        remove_options(&mut args, &["--order", "--seed"]);
    } else if request.wants.iter().any(|want| matches!(want, Want::Reversed | Want::List))
        && !command.has_flag(&["--order", "--seed"])
    {
        // A suite that shuffles itself has no other usual order.
        options.extend(["--order".into(), "defined".into()]);
    }
    if request.keep_going {
        remove_flags(&mut args, &["--fail-fast"]);
        options.push("--no-fail-fast".into());
    }
    if request.no_retries {
        invocation.env("RSPEC_RETRY_RETRY_COUNT", EnvMode::Set, "1");
    }
    if let Some(tests) = selected {
        if direct.is_some() {
            select_files(&mut args, tests);
        }
        if request.for_people && plan.is_empty() {
            options.extend(tests.iter().flat_map(|test| ["-E".into(), pattern(split(test).1)]));
        } else {
            let ids: Vec<String> = tests.iter().map(|test| literal(test.as_str())).collect();
            plan.push(format!("tests: [{}]", ids.join(", ")));
        }
    }
    if !request.for_people {
        plan.push(format!(
            "report: {}, no_thresholds: {}",
            literal(&request.scratch_path("rspec")),
            request.no_thresholds
        ));
        invocation.reports.push("rspec-*.json".into());
    }
    if !plan.is_empty() {
        let helper = format!("{}\nFlakehostRSpec.install({})\n", include_str!("helper.rb"), plan.join(", "));
        invocation.files.insert(HELPER.into(), helper);
        options.extend(["--require".into(), request.scratch_path(HELPER)]);
    }
    invocation.args(args);
    // A plain run must survive a launcher that cannot see the helper, such as a container: that drops the variable.
    if direct.is_some() && !request.is_plain() {
        invocation.args(options);
    } else if !options.is_empty() {
        let words = shlex::try_join(options.iter().map(String::as_str));
        invocation.env("SPEC_OPTS", EnvMode::AppendWords, words.map_err(|error| Unsupported::new(error.to_string()))?);
    }
    Ok(invocation)
}

/// Replaces the user's selection with the files of these tests, and drops the reports that describe the whole suite.
fn select_files(args: &mut Vec<String>, tests: &[TestId]) {
    remove_options(args, &["-e", "--example", "-E", "--example-matches"]);
    remove_flags(args, &["--only-failures", "-n", "--next-failure"]);
    if !remove_options(args, &["-o", "--out"]).is_empty() {
        remove_options(args, &["-f", "--format"]);
    }
    let Some(mut files) = tests.iter().map(|test| split(test).0).collect::<Option<Vec<_>>>() else { return };
    files.sort_unstable();
    files.dedup();
    remove_options(args, &["-P", "--pattern", "--exclude-pattern"]);
    let mut previous = String::new();
    args.retain(|word| {
        let is_count = ["-p", "--profile"].contains(&&*previous) && word.parse::<u32>().is_ok();
        let is_value = is_count || TAKES_VALUE.split(' ').any(|option| option == previous);
        previous.clone_from(word);
        is_value || word.starts_with('-') && word != "--"
    });
    args.extend(files.iter().map(|file| if file.starts_with('-') { format!("./{file}") } else { (*file).to_owned() }));
}

/// A pattern for `--example-matches`. Before it has run, a one-liner has only its group's description.
fn pattern(title: &str) -> String {
    // A space in an id may stand for a tab or a line break.
    let loose = |text: &str| regex::escape(text).replace(' ', r"\W");
    match title.split_once(" is expected ") {
        Some((group, rest)) => format!(r"^\W*{} (is expected {})?$", loose(group), loose(rest)),
        None => format!(r"^\W*{}\W*$", loose(title)),
    }
}
