//! Steers Vitest by its flags, and by a reporter that can reach its configuration.

use flakehost_plugin::TestId;
use flakehost_plugin::drive::{EnvMode, Invocation, Isolation, Request, Unsupported, WORKER_SPLIT, Want};
use flakehost_plugin::shared::js::{self, Plan, Words};

use crate::Parts;

const ONE_VALUE: &str = "-r -c -t --testNamePattern --test-name-pattern --root --config --dir --reporter --outputFile --mode --browser --pool --execArgv \
    --vmMemoryLimit --maxWorkers --minWorkers --environment --testTimeout --hookTimeout --bail --retry --diff --exclude \
    --project --slowTestThreshold --teardownTimeout --maxConcurrency --attachmentsDir --configLoader --workspace \
    --tagsFilter";

/// The oldest version in which the helper can arrange tests. In earlier ones it would fail them.
const ARRANGES_SINCE: (u32, u32) = (1, 6);

/// The key in a run's ordering by which the reporter says that files shared their modules in several workers.
pub const SHARED_WORKERS: &str = "shared-workers";

pub fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let is_old = js::version(&request.project, "vitest").is_some_and(|version| version < ARRANGES_SINCE);
    let can = |want: &Want| !is_old || matches!(want, Want::Only(_) | Want::Units(_) | Want::SameOrder(_));
    let plan = Plan::of(if is_old { "Vitest before 1.6" } else { "Vitest" }, request, can)?;
    let mut invocation = Invocation::new(&request.command.argv).fails_with([1]);
    invocation.goes_on = js::is_measured(request);
    if request.command.sealed {
        invocation.drop_seed(request);
        if !request.for_people {
            let mut words = Words::default();
            add_reporter(request, &mut words, &mut invocation);
            words.preload(
                request,
                "vitest",
                &["bench", "list", "init", "--merge-reports", "--mergeReports"],
                &mut invocation,
            );
        }
        return Ok(invocation);
    }
    let mut words = words(request)?;
    if request.keep_going {
        words.remove_options(&["--bail"]);
        words.add((!request.for_people).then_some("--bail=0"));
    }
    if request.no_retries {
        words.remove_options(&["--retry", "--retry.count"]);
        words.add(["--retry=0"]);
    }
    if request.no_thresholds {
        switch_off_coverage(&mut words);
    }
    if let Some(workers) = plan.workers {
        words.remove_options(&["--maxWorkers", "--max-workers", "--minWorkers", "--min-workers"]);
        words.remove_switches(&["--fileParallelism", "--file-parallelism", "--no-file-parallelism"]);
        words.add([if workers == 1 { "--no-file-parallelism" } else { "--file-parallelism" }]);
        if workers > 1 {
            words.add([format!("--maxWorkers={workers}")]);
            // Up to 3.0 the minimum is the number of cores, and may not exceed the maximum. Version 4 has no flag for it.
            invocation.env("VITEST_MIN_THREADS", EnvMode::Set, "1").env("VITEST_MIN_FORKS", EnvMode::Set, "1");
        }
    }
    // Only the running Vitest knows whether its configuration isolates files, so its report says it by `Test::group`.
    invocation.isolation = Isolation::Group("file".into());
    if let Some(files) = &plan.units {
        select_files(files.iter().map(String::as_str), &mut words);
    }
    if request.earlier_order().is_some_and(|order| order.ordering.contains_key(SHARED_WORKERS)) {
        invocation.order_not_kept = Some(WORKER_SPLIT.into());
    }
    if let Some(seed) = invocation.earlier_seed(request) {
        words.remove_options(&["--sequence.seed"]);
        words.add([format!("--sequence.seed={seed}")]);
    }
    plan.install_earlier_order(&mut invocation);
    let exact = plan.chosen.as_deref().is_none_or(|tests| select(tests, request, &plan, &mut words));
    let helper_is_useful = !is_old && !request.for_people && (!exact || (plan.no_retries && plan.chosen.is_some()));
    if plan.needs_helper() || helper_is_useful {
        plan.install(&mut invocation);
        invocation.files.insert("setup.mjs".into(), include_str!("../helper/setup.mjs").into());
    }
    if plan.needs_helper() || !request.for_people {
        add_reporter(request, &mut words, &mut invocation);
    }
    invocation.argv = words.join();
    Ok(invocation)
}

/// The user's command, made to run once.
pub fn words(request: &Request) -> Result<Words, Unsupported> {
    let selects = request.wants.iter().any(|want| matches!(want, Want::Only(_) | Want::Sequence(_) | Want::Units(_)));
    let mut words = Words::of(request, &["vitest"], &["npx", "vitest", "run"])?;
    if words.subcommand(&["bench", "list", "init"]) {
        return Err(Unsupported::new("this Vitest command runs no tests"));
    }
    words.remove_switches(&["--watch", "-w", "--ui"]);
    let is_replaced = |word: &str| matches!(word, "watch" | "dev") || (word == "related" && selects);
    if let Some(first) = words.args.first_mut().filter(|word| is_replaced(word)) {
        *first = "run".into();
    }
    if !words.subcommand(&["run"]) && !words.has(&["--run"]) {
        words.add(["--run"]);
    }
    Ok(words)
}

pub fn switch_off_coverage(words: &mut Words) {
    words.remove_switches(&["--coverage", "--coverage.enabled", "--no-coverage"]);
    // Version 1.0 takes any value for true, and the switch does not mix with nested options.
    let has_nested = words.args.iter().any(|word| word.starts_with("--coverage."));
    words.add([if has_nested { "--coverage.enabled=false" } else { "--no-coverage" }]);
}

fn add_reporter(request: &Request, words: &mut Words, invocation: &mut Invocation) {
    words.add([format!("--reporter={}", request.scratch_path("reporter.mjs"))]);
    invocation.files.insert("reporter.mjs".into(), include_str!("../helper/reporter.mjs").into());
    invocation.reports.push("vitest-*.json".into());
    if request.gating {
        invocation.env("FLAKEHOST_GATING", EnvMode::Set, "1");
    }
}

/// Replaces the user's choice of files with these. Their filter of names stays.
fn select_files<'a>(files: impl IntoIterator<Item = &'a str>, words: &mut Words) {
    words.remove_options(&["--shard"]);
    words.remove_switches(&["--changed"]);
    words.remove_positionals(values);
    // Filters go first: a flag whose value is optional would swallow one.
    words.args.splice(..0, files.into_iter().map(|file| file.trim_start_matches('-').to_owned()));
}

/// Replaces the user's selection with these tests, and says whether the flags alone select no others.
fn select(tests: &[TestId], request: &Request, plan: &Plan, words: &mut Words) -> bool {
    words.remove_options(&["-t", "--testNamePattern", "--test-name-pattern"]);
    let parts: Vec<Parts> = tests.iter().map(|test| Parts::of(test.as_str())).collect();
    select_files(js::distinct(parts.iter().map(|parts| parts.file)), words);
    if let Some(projects) = parts.iter().map(|parts| parts.project).collect::<Option<Vec<_>>>() {
        words.remove_options(&["--project"]);
        words.add(js::distinct(projects).into_iter().map(|project| format!("--project={project}")));
    }

    let names: Option<Vec<String>> = parts.iter().map(Parts::pattern).collect();
    let Some(names) = names else { return parts.iter().all(|parts| parts.titles.is_none()) };
    let pattern = js::any_of(request, names);
    if pattern.len() > js::PATTERN_LIMIT || plan.needs_helper() {
        return false;
    }
    words.add(["-t".into(), pattern]);
    js::distinct(parts.iter().map(|parts| (parts.project, parts.file))).len() == 1
}

/// How many words a flag takes. A nested option such as `--coverage.provider` takes one.
fn values(flag: &str) -> usize {
    (flag.contains('.') || js::is_among(flag, ONE_VALUE)).into()
}
