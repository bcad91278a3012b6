//! Steers Vitest by its flags, and by a reporter that can reach its configuration.

use flakehost_plugin::TestId;
use flakehost_plugin::drive::{EnvMode, Invocation, Request, Unsupported, Want};
use flakehost_plugin::js::{self, Plan, Words};

use crate::Parts;

const ONE_VALUE: &str = "-r -c -t --root --config --dir --reporter --outputFile --mode --browser --pool --execArgv \
    --vmMemoryLimit --maxWorkers --minWorkers --environment --testTimeout --hookTimeout --bail --retry --diff --exclude \
    --project --slowTestThreshold --teardownTimeout --maxConcurrency --attachmentsDir --configLoader --workspace \
    --tagsFilter";

pub fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let plan = Plan::of("Vitest", request, |_| true)?;
    let mut invocation = Invocation::new(&request.command.argv);
    if request.command.sealed {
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
        words.remove_switches(&["--coverage", "--coverage.enabled", "--no-coverage"]);
        words.add(["--coverage.enabled=false"]);
    }
    if let Some(workers) = plan.workers {
        words.remove_options(&["--maxWorkers", "--max-workers", "--minWorkers", "--min-workers"]);
        words.remove_switches(&["--fileParallelism", "--file-parallelism", "--no-file-parallelism"]);
        words.add([if workers == 1 { "--no-file-parallelism" } else { "--file-parallelism" }]);
        words.add((workers > 1).then(|| format!("--maxWorkers={workers}")));
    }
    let exact = plan.chosen.as_deref().is_none_or(|tests| select(tests, request, &plan, &mut words));
    let helps_anyway = !request.for_people && (!exact || (plan.no_retries && plan.chosen.is_some()));
    if plan.needs_helper() || helps_anyway {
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
    let selects = request.wants.iter().any(|want| matches!(want, Want::Only(_) | Want::Sequence(_)));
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

fn add_reporter(request: &Request, words: &mut Words, invocation: &mut Invocation) {
    words.add([format!("--reporter={}", request.scratch_path("reporter.mjs"))]);
    invocation.files.insert("reporter.mjs".into(), include_str!("../helper/reporter.mjs").into());
    invocation.reports.push("vitest-*.json".into());
    if request.gating {
        invocation.env("FLAKEHOST_GATING", EnvMode::Set, "1");
    }
}

/// Replaces the user's selection with these tests, and says whether the flags alone select no others.
fn select(tests: &[TestId], request: &Request, plan: &Plan, words: &mut Words) -> bool {
    words.remove_options(&["-t", "--testNamePattern", "--test-name-pattern", "--shard"]);
    words.remove_switches(&["--changed"]);
    words.remove_positionals(values);

    let parts: Vec<Parts> = tests.iter().map(|test| Parts::of(test.as_str())).collect();
    let files = js::distinct(parts.iter().map(|parts| parts.file));
    // Filters go first: a flag whose value is optional would swallow one.
    words.args.splice(..0, files.iter().map(|file| file.trim_start_matches('-').to_owned()));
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
