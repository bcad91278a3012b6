//! Steers Jest by its flags, and by a sequencer where flags are not enough.

use flakehost_plugin::TestId;
use flakehost_plugin::drive::{Command, Invocation, Isolation, Request, Unsupported, remove_options};
use flakehost_plugin::shared::js::{self, Plan, Words};

/// Tools whose `test` subcommand passes its arguments to Jest.
const REACT_SCRIPTS: [&str; 3] = ["react-scripts", "craco", "react-app-rewired"];

const ONE_VALUE: &str = "-c -w -t --cacheDirectory --changedSince --collectCoverageFrom --config --coverageDirectory \
    --coverageProvider --coverageThreshold --env --filter --globalSetup --globalTeardown --globals --haste \
    --maxConcurrency --maxWorkers --moduleNameMapper --notifyMode --openHandlesTimeout --outputFile --preset \
    --prettierPath --resolver --rootDir --runner --seed --shard --testEnvironment --testEnvironmentOptions \
    --testFailureExitCode --testNamePattern --testResultsProcessor --testRunner --testSequencer --testTimeout \
    --testURL --timers --transform --workerIdleMemoryLimit --workerGracefulExitTimeout";
const MANY_VALUES: &str = "--coveragePathIgnorePatterns --coverageReporters --ignoreProjects --moduleDirectories \
    --moduleFileExtensions --modulePathIgnorePatterns --modulePaths --projects --reporters --roots --selectProjects \
    --setupFiles --setupFilesAfterEnv --snapshotSerializers --testMatch --testPathIgnorePatterns --testRegex \
    --transformIgnorePatterns --unmockedModulePathPatterns --watchPathIgnorePatterns";

flakehost_plugin::patterns! {
    /// `"jest": "^23.6.0"`, from before `--testSequencer`
    NO_SEQUENCER = r#""jest":\s*"[~^]?(?:1[0-9]|2[0-4])\.|"react-scripts":\s*"[~^]?[12]\."#;
}

pub fn is_react_script(command: &Command) -> bool {
    command.find(&REACT_SCRIPTS).and_then(|at| command.argv.get(at + 1)).is_some_and(|word| word == "test")
}

pub fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let plan = Plan::of("Jest", request, |_| true)?;
    let chosen_code = remove_options(&mut request.command.argv.clone(), &["--testFailureExitCode"]).pop();
    let mut invocation =
        Invocation::default().fails_with([chosen_code.and_then(|code| code.parse().ok()).unwrap_or(1)]);
    if request.command.sealed {
        return Ok(sealed(request, invocation));
    }
    invocation.isolation = Isolation::File;
    invocation.goes_on = js::is_measured(request);
    let mut words = words(request)?;
    if request.keep_going {
        words.remove_switches(&["--bail", "-b"]);
        words.add((!request.for_people).then_some("--bail=0"));
    }
    if request.no_thresholds {
        words.remove_switches(&["--coverage", "--collectCoverage", "--collect-coverage"]);
        words.add(["--coverage=false"]);
    }
    if let Some(workers) = plan.workers {
        words.remove_switches(&["--runInBand", "-i"]);
        words.remove_options(&["--maxWorkers", "--max-workers", "-w"]);
        words.add([if workers == 1 { "--runInBand".into() } else { format!("--maxWorkers={workers}") }]);
    }
    if let Some(files) = &plan.units {
        select_files(files.iter().map(String::as_str), &mut words);
    }
    repeat_order(request, &plan, &mut words, &mut invocation);
    let exact = plan.chosen.as_deref().is_none_or(|tests| select(tests, request, &plan, &mut words));
    let helper_is_useful = !request.for_people && (!exact || (plan.no_retries && plan.chosen.is_some()));
    if plan.needs_helper() || helper_is_useful {
        if words.has(&["--shard"]) {
            return Err(Unsupported::new("Jest cannot both shard tests and arrange them; leave out `--shard`"));
        }
        words.remove_switches(&["--randomize"]);
        words.remove_options(&["--testSequencer"]);
        words.add([format!("--testSequencer={}", request.scratch_path("sequencer.cjs"))]);
        plan.install(&mut invocation);
        invocation.files.insert("sequencer.cjs".into(), include_str!("../helper/sequencer.cjs").into());
        invocation.files.insert("setup.cjs".into(), include_str!("../helper/setup.cjs").into());
    }
    // `--json` leaves the reporters alone, as `--reporters` would not. The user's own is theirs to keep in a plain run.
    let has_own_report = request.is_plain() && words.has(&["--json", "--outputFile"]);
    if !request.for_people && !has_own_report {
        words.remove_switches(&["--json"]);
        words.remove_options(&["--outputFile"]);
        words.add(["--json".into(), format!("--outputFile={}", request.scratch_path("jest.json"))]);
        invocation.reports.push("jest.json".into());
    }
    invocation.argv = words.join();
    Ok(invocation)
}

/// The user's command, made to run once.
pub fn words(request: &Request) -> Result<Words, Unsupported> {
    let mut words = if is_react_script(&request.command) {
        let mut words = Words::of(request, &REACT_SCRIPTS, &[])?;
        words.subcommand(&["test"]);
        // These watch by default, and look for exactly this spelling.
        words.remove_switches(&["--watchAll"]);
        words.add(["--watchAll=false"]);
        words
    } else {
        Words::of(request, &["jest"], &["npx", "jest"])?
    };
    words.args.retain(|word| word != "--watch" && word != "--watchAll");
    Ok(words)
}

fn repeat_order(request: &Request, plan: &Plan, words: &mut Words, invocation: &mut Invocation) {
    if let Some(seed) = invocation.earlier_seed(request) {
        words.remove_options(&["--seed"]);
        words.add([format!("--seed={seed}")]);
    }
    if request.earlier_order().is_none() || plan.units.as_ref().is_some_and(|files| files.len() == 1) {
        return;
    }
    // This reads the failures that the earlier run cached.
    words.remove_switches(&["-f", "--onlyFailures"]);
    let is_old = request.project.texts.get("package.json").is_some_and(|text| NO_SEQUENCER.is_match(text));
    if words.has(&["--shard"]) || is_old {
        // Another sequencer would put other files in a shard.
        invocation.order_not_kept = Some("its order of files".into());
    } else if plan.install_earlier_order(invocation) {
        words.remove_options(&["--testSequencer"]);
        words.add([format!("--testSequencer={}", request.scratch_path("repeater.cjs"))]);
        invocation.files.insert("repeater.cjs".into(), include_str!("../helper/repeater.cjs").into());
    }
}

fn sealed(request: &Request, mut invocation: Invocation) -> Invocation {
    invocation.args(&request.command.argv).drop_seed(request);
    if !request.for_people {
        let mut words = Words::default();
        words.add(["--json".into(), format!("--outputFile={}", request.scratch_path("{pid}.json"))]);
        words.preload(request, "jest", &["--json", "--outputFile", "--listTests", "--showConfig"], &mut invocation);
        invocation.reports.push("[0-9]*.json".into());
    }
    invocation
}

/// Replaces the user's choice of files with these. Their filter of names stays.
fn select_files<'a>(files: impl IntoIterator<Item = &'a str>, words: &mut Words) {
    words.remove_options(&["--testPathPattern", "--testPathPatterns", "--changedSince", "--shard"]);
    words.remove_switches(&["-o", "--onlyChanged", "-f", "--onlyFailures", "--lastCommit", "--findRelatedTests"]);
    words.remove_switches(&["--changedFilesWithAncestor", "--runTestsByPath"]);
    words.remove_positionals(values);
    words.tail.clear();
    words.add(["--runTestsByPath"]);
    words.add(files.into_iter().map(|file| if file.starts_with('-') { format!("./{file}") } else { file.into() }));
}

/// Replaces the user's selection with these tests, and says whether the flags alone select no others.
fn select(tests: &[TestId], request: &Request, plan: &Plan, words: &mut Words) -> bool {
    words.remove_options(&["-t", "--testNamePattern", "--test-name-pattern"]);
    let parts = || tests.iter().map(|test| js::split(test.as_str()));
    let files = js::distinct(parts().map(|(file, _)| file));
    select_files(files.iter().copied(), words);

    let names: Option<Vec<String>> = parts().map(|(_, name)| name.map(js::escape)).collect();
    let Some(names) = names else { return parts().all(|(_, name)| name.is_none()) };
    let pattern = js::any_of(request, names);
    if pattern.len() > js::PATTERN_LIMIT || plan.needs_helper() {
        return false;
    }
    words.add(["-t".into(), pattern]);
    files.len() == 1
}

fn values(flag: &str) -> usize {
    if js::is_among(flag, MANY_VALUES) { usize::MAX } else { js::is_among(flag, ONE_VALUE).into() }
}
