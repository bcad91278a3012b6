//! Steers `cargo nextest run` through filtersets, its environment and a configuration file of our own.

use flakehost_plugin::TestId;
use flakehost_plugin::drive::{
    Command, EnvMode, Invocation, Isolation, Request, Unsupported, Want, program_name, remove_flags, remove_options,
};

/// Flags with no value that may stand before a name filter. Any other option may take the word after it.
const FLAGS: &str = "-v -r --verbose --workspace --all --lib --bins --examples --tests --benches --all-targets \
    --all-features --no-default-features --release --frozen --locked --offline --cargo-quiet --cargo-verbose \
    --ignore-default-filter --no-capture --nocapture --fail-fast --no-fail-fast --hide-progress-bar --ignored \
    --include-ignored --exact --";
const THREADS: [&str; 3] = ["-j", "--jobs", "--test-threads"];
const FAIL_FAST: [&str; 4] = ["--fail-fast", "--ff", "--no-fail-fast", "--nff"];

/// What `nextest list` rejects.
const RUN_OPTIONS: &str = "--retries --flaky-result --max-fail --no-tests --stress-count --stress-duration \
    --failure-output --success-output --status-level --final-status-level --show-progress --max-progress-running \
    --message-format --message-format-version";
const RUN_FLAGS: [&str; 5] =
    ["--no-capture", "--nocapture", "--hide-progress-bar", "--no-output-indent", "--no-input-handler"];

/// nextest starts tests by priority, from 100 down to -100.
const TOP_PRIORITY: i32 = 100;
const LONGEST_SEQUENCE: usize = 201;
const ORDER_FILE: &str = "nextest-order.toml";

/// The index of the first word after `nextest run`, or after `llvm-cov nextest`.
pub fn start(command: &Command) -> Option<usize> {
    let argv = &command.argv;
    let nextest = argv.iter().rposition(|word| ["nextest", "cargo-nextest"].contains(&program_name(word)))?;
    let run = (nextest + 1..argv.len()).find(|&at| argv[at] == "run" || argv[at] == "r");
    run.or(command.find(&["llvm-cov"]).map(|_| nextest)).map(|at| at + 1)
}

/// An expression that matches exactly these tests.
pub fn filterset(tests: &[TestId]) -> String {
    let escape = |name: &str| name.replace('\\', r"\\").replace(')', r"\)").replace(',', r"\,");
    let matcher = |test: &TestId| match test.as_str().split_once(' ') {
        Some((binary, name)) => format!("binary_id(={}) & test(={})", escape(binary), escape(name)),
        None => format!("test(={})", escape(test.as_str())),
    };
    if tests.is_empty() { "none()".into() } else { tests.iter().map(matcher).collect::<Vec<_>>().join(" | ") }
}

fn remove_selection(args: &mut Vec<String>) {
    remove_options(args, &["-E", "--filterset", "--filter-expr", "--partition", "--skip", "-R", "--rerun"]);
    let mut is_value = false;
    args.retain(|word| {
        let is_option = word.starts_with('-') && (word.starts_with("--") || word.len() == 2) && !word.contains('=');
        let takes_value = is_option && !FLAGS.split(' ').any(|flag| flag == word);
        (std::mem::replace(&mut is_value, takes_value) || word.starts_with('-')) && !word.starts_with("-E")
    });
    remove_flags(args, &["--exact"]);
}

fn remove_threads(args: &mut Vec<String>) {
    remove_options(args, &THREADS);
    args.retain(|word| !word.starts_with("-j"));
}

fn priorities(tests: &[TestId]) -> Result<String, Unsupported> {
    let distinct: std::collections::HashSet<_> = tests.iter().collect();
    if tests.len() > LONGEST_SEQUENCE || distinct.len() < tests.len() {
        return Err(Unsupported::new(format!("nextest can order at most {LONGEST_SEQUENCE} different tests")));
    }
    let entry = |(test, rank): (&TestId, i32)| {
        let filter = serde_json::Value::from(filterset(std::slice::from_ref(test)));
        format!("[[profile.default.overrides]]\nfilter = {filter}\npriority = {}\n", TOP_PRIORITY - rank)
    };
    Ok(tests.iter().zip(0..).map(entry).collect())
}

pub fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let usual = Command::new(["cargo", "nextest", "run"]);
    let command = if request.command.argv.is_empty() && !request.command.sealed { &usual } else { &request.command };
    let mut invocation = Invocation::new(&command.argv).fails_with([100]);
    invocation.isolation = Isolation::Test;
    invocation.goes_on = command.find(&["llvm-cov"]).is_some();
    if request.no_retries {
        invocation.env("NEXTEST_RETRIES", EnvMode::Set, "0");
    }
    if !request.for_people && !request.project.mentions(crate::CONFIG, "\"all\"") {
        // This is the default, which a profile may have lowered.
        invocation.env("NEXTEST_STATUS_LEVEL", EnvMode::Set, "pass");
    }
    let Some(start) = start(command).filter(|_| !command.sealed) else {
        for want in request.changes() {
            let Want::Workers(count) = want else { return Err(Unsupported::want("a wrapped nextest", want)) };
            invocation.env("NEXTEST_TEST_THREADS", EnvMode::Set, count.max(&1).to_string());
        }
        return Ok(invocation);
    };

    let mut args = invocation.argv.split_off(start);
    let (mut added, mut threads) = (Vec::new(), None);
    for want in request.changes() {
        match want {
            Want::Only(tests) | Want::Sequence(tests) => {
                remove_selection(&mut args);
                added.extend(["-E".into(), filterset(tests)]);
                if matches!(want, Want::Sequence(_)) && tests.len() > 1 {
                    invocation.files.insert(ORDER_FILE.into(), priorities(tests)?);
                    added.push(format!("--tool-config-file=flakehost:{}", request.scratch_path(ORDER_FILE)));
                    threads = Some(1);
                }
            }
            Want::Workers(count) => threads = threads.or(Some((*count).max(1))),
            Want::List if ["run", "r"].contains(&&*invocation.argv[start - 1]) => {}
            _ => return Err(Unsupported::want("nextest", want)),
        }
    }
    if request.no_retries {
        remove_options(&mut args, &["--retries"]);
    }
    if request.no_thresholds {
        remove_options(&mut args, &["--fail-under-lines", "--fail-under-functions", "--fail-under-regions"]);
    }
    if request.wants.contains(&Want::List) {
        invocation.argv[start - 1] = "list".into();
        remove_threads(&mut args);
        remove_options(&mut args, &RUN_OPTIONS.split(' ').collect::<Vec<_>>());
        remove_flags(&mut args, &[&RUN_FLAGS[..], &FAIL_FAST].concat());
        added.push("--message-format=json".into());
    } else {
        if let Some(count) = threads {
            remove_threads(&mut args);
            added.push(format!("--test-threads={count}"));
        }
        // By default nextest stops at the first failure, which would cost a gate a second whole run.
        let asks_to_stop = Command::new(&args).has_flag(&["--fail-fast", "--ff", "--max-fail"]);
        if request.keep_going || (request.gating && !asks_to_stop) {
            remove_options(&mut args, &["--max-fail"]);
            remove_flags(&mut args, &FAIL_FAST);
            added.push("--no-fail-fast".into());
        }
    }
    let end = args.iter().position(|word| word == "--").unwrap_or(args.len());
    args.splice(end..end, added);
    invocation.args(args);
    Ok(invocation)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn driven(command: &str, want: Want) -> Result<String, Unsupported> {
        drive(&Request::new(Command::new(command.split_whitespace()), vec![want])).map(|found| found.argv.join(" "))
    }

    #[test]
    fn only_replaces_filters_with_exact_ones() {
        let want = Want::Only(vec!["shop::till case(1, 2)".into()]);
        assert_eq!(
            driven("cargo nextest run -P ci --workspace pay -E all() --partition count:1/2", want).unwrap(),
            r"cargo nextest run -P ci --workspace -E binary_id(=shop::till) & test(=case(1\, 2\))"
        );
    }

    #[test]
    fn a_list_drops_what_only_a_run_takes() {
        let listed = driven("cargo nextest run --retries 2 -j4 --no-fail-fast pay", Want::List);
        assert_eq!(listed.unwrap(), "cargo nextest list pay --message-format=json");
    }

    #[test]
    fn a_process_for_each_test_cannot_repeat() {
        assert!(driven("cargo nextest run", Want::Repeat(2)).is_err());
    }
}
