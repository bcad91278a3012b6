//! Steers both Cucumbers, whose options are nearly the same.

use flakehost_plugin::drive::{
    Command, FailureExit, Invocation, Project, Request, Unsupported, WORKER_SPLIT, Want, program_name,
};
use flakehost_plugin::shared::js::{self, Plan, Words};

const PROGRAMS: [&str; 2] = ["cucumber-js", "cucumber"];

pub const RUBY_PROFILES: [&str; 5] =
    ["cucumber.yml", "cucumber.yaml", "config/cucumber.yml", "config/cucumber.yaml", ".config/cucumber.yml"];
pub const JS_PROFILES: [&str; 4] = ["cucumber.js", "cucumber.cjs", "cucumber.mjs", "cucumber.json"];

flakehost_plugin::patterns! {
    /// `--format progress`, `-f pretty`
    FORMAT = r"(?:^|\W)(?:--format|-f)\b";
}

/// The index of the word that starts Cucumber. A task of that name takes none of its options.
pub fn program(command: &Command) -> Option<usize> {
    let is_task = command.find(&["rake", "rails", "gradle", "gradlew", "mvn", "cargo", "go"]).is_some();
    command.find(&PROGRAMS).filter(|_| !is_task)
}

pub fn usual_in_ruby(project: &Project) -> &'static [&'static str] {
    if project.has("Gemfile") { &["bundle", "exec", "cucumber"] } else { &["cucumber"] }
}

pub fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let (command, project) = (&request.command, &request.project);
    let named = program(command).map(|at| command.argv[at].as_str());
    let is_js = named.map_or(project.mentions("package.json", "@cucumber/cucumber"), |word| {
        program_name(word) == "cucumber-js" || word.ends_with(".js") || word.contains("node_modules")
    });
    let can = |want: &Want| match want {
        Want::Workers(_) => is_js,
        _ => matches!(want, Want::Only(_) | Want::Shuffled(_) | Want::SameOrder(_)),
    };
    let plan = Plan::of("Cucumber", request, can)?;
    let profiles = || RUBY_PROFILES.iter().chain(&JS_PROFILES).filter_map(|file| project.texts.get(*file));
    let uses =
        |signs: &[&str]| command.argv.iter().chain(profiles()).any(|text| signs.iter().any(|sign| text.contains(sign)));

    let mut invocation = Invocation::new(&command.argv).fails_with([1]);
    invocation.goes_on = js::is_measured(request);
    // The output does not show that a failure stopped the run, nor that Ruby's undefined steps failed it too.
    if uses(&["fail-fast", "failFast", "--retry-total"])
        || !is_js && (uses(&["--strict", "--wip"]) || command.has_flag(&["-S", "-w"]))
    {
        invocation.failure_exit = FailureExit::Unknown;
    }
    if request.earlier_order().is_some() && is_js && uses(&["parallel"]) {
        invocation.order_not_kept = Some(WORKER_SPLIT.into());
    }
    if command.sealed {
        invocation.drop_seed(request);
        return Ok(invocation);
    }
    let mut words =
        Words::of(request, &PROGRAMS, if is_js { &["npx", "cucumber-js"] } else { usual_in_ruby(project) })?;
    if request.keep_going {
        words.remove_switches(&["--fail-fast"]);
    }
    if request.no_retries {
        words.remove_options(&["--retry", "--retry-tag-filter"]);
    }
    if let Some(seed) = plan.shuffle.map(i128::from).or(invocation.earlier_seed(request)) {
        words.remove_options(&["--order"]);
        words.add(["--order".into(), format!("random:{seed}")]);
    }
    if let Some(workers) = plan.workers {
        words.remove_options(&["--parallel"]);
        words.add(["--parallel".into(), workers.to_string()]);
    }
    if let Some(tests) = &plan.chosen {
        // The user's paths stay: they also say where the step definitions are.
        let names = tests.iter().map(|test| test.as_str().split_once("::").map_or(test.as_str(), |(_, name)| name));
        words.remove_options(&["--name", "-n"]);
        words.add(["--name".into(), js::any_of(request, names.map(js::escape))]);
    }
    if !request.for_people {
        let report = if is_js { "cucumber.ndjson" } else { "cucumber.json" };
        if is_js {
            words.add(["--format".into(), format!("message:{}", request.scratch_path(report))]);
        } else {
            // Any format takes the place of the default one.
            let has_format = command.argv.iter().chain(profiles()).any(|text| FORMAT.is_match(text));
            words.add(
                (!has_format && !words.has(&["--out", "-o"])).then_some(["--format", "pretty"]).into_iter().flatten(),
            );
            words.add(["--format", "json", "--out", &request.scratch_path(report)]);
        }
        invocation.reports.push(report.into());
    }
    invocation.argv = words.join();
    Ok(invocation)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn driven(command: &str, profile: &str) -> Invocation {
        let mut request = Request::new(Command::new(command.split(' ')), Vec::new());
        request.project.texts.insert("cucumber.yml".into(), profile.into());
        drive(&request).unwrap()
    }

    #[test]
    fn the_console_keeps_its_format() {
        assert_eq!(driven("cucumber", "").argv[1..5], ["--format", "pretty", "--format", "json"]);
        assert_eq!(driven("cucumber", "default: -f progress").argv[1..3], ["--format", "json"]);
        assert_eq!(driven("npx cucumber-js", "").argv[2..], ["--format", "message:/cucumber.ndjson"]);
    }

    #[test]
    fn a_run_that_may_fail_silently_is_not_explained() {
        assert_eq!(driven("cucumber", "").failure_exit, FailureExit::Codes(vec![1]));
        assert_eq!(driven("cucumber", "default: --strict").failure_exit, FailureExit::Unknown);
        assert_eq!(driven("cucumber-js --fail-fast", "").failure_exit, FailureExit::Unknown);
    }
}
