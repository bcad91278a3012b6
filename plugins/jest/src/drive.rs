//! Steers Jest by its flags, and by a sequencer where flags are not enough.

use flakehost_plugin::TestId;
use flakehost_plugin::drive::{Command, Invocation, Request, Unsupported};
use flakehost_plugin::js::{self, Plan, Words};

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

pub fn is_react_script(command: &Command) -> bool {
    command.find(&REACT_SCRIPTS).and_then(|at| command.argv.get(at + 1)).is_some_and(|word| word == "test")
}

pub fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let plan = Plan::of("Jest", request, |_| true)?;
    let mut invocation = Invocation::default();
    if request.command.sealed {
        return Ok(sealed(request));
    }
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
    let exact = plan.chosen.as_deref().is_none_or(|tests| select(tests, request, &plan, &mut words));
    let helps_anyway = !request.for_people && (!exact || (plan.no_retries && plan.chosen.is_some()));
    if plan.needs_helper() || helps_anyway {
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
    let has_own_report = request.wants.is_empty() && words.has(&["--json", "--outputFile"]);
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

fn sealed(request: &Request) -> Invocation {
    let mut invocation = Invocation::new(&request.command.argv);
    if !request.for_people {
        let mut words = Words::default();
        words.add(["--json".into(), format!("--outputFile={}", request.scratch_path("{pid}.json"))]);
        words.preload(request, "jest", &["--json", "--outputFile", "--listTests", "--showConfig"], &mut invocation);
        invocation.reports.push("[0-9]*.json".into());
    }
    invocation
}

/// Replaces the user's selection with these tests, and says whether the flags alone select no others.
fn select(tests: &[TestId], request: &Request, plan: &Plan, words: &mut Words) -> bool {
    words.remove_options(&["-t", "--testNamePattern", "--testPathPattern", "--testPathPatterns"]);
    words.remove_options(&["--test-name-pattern", "--changedSince", "--shard"]);
    words.remove_switches(&["-o", "--onlyChanged", "-f", "--onlyFailures", "--lastCommit", "--findRelatedTests"]);
    words.remove_switches(&["--changedFilesWithAncestor", "--runTestsByPath"]);
    words.remove_positionals(values);
    words.tail.clear();

    let parts = || tests.iter().map(|test| js::split(test.as_str()));
    let files = js::distinct(parts().map(|(file, _)| file));
    words.add(["--runTestsByPath"]);
    words.add(files.iter().map(|file| if file.starts_with('-') { format!("./{file}") } else { (*file).into() }));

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
