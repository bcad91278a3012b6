//! Steers `bazel test`. The last use of a flag wins, over `.bazelrc` too, so flags are only added.

use flakehost_plugin::drive::{Command, Invocation, Isolation, Request, Unsupported, Want, remove_options};

/// Options whose value, as the next word, can look like a target.
const TAKE_LABELS: [&str; 9] = [
    "--platforms",
    "--host_platform",
    "--extra_toolchains",
    "--extra_execution_platforms",
    "--run_under",
    "--aspects",
    "--test_arg",
    "--test_filter",
    "--instrumentation_filter",
];

/// The index of `test` or `coverage` in a Bazel command.
pub fn verb(command: &Command) -> Option<usize> {
    let program = command.find(&["bazel", "bazelisk", "bazelw"])?;
    (program..command.argv.len()).find(|&at| matches!(command.argv[at].as_str(), "test" | "coverage"))
}

pub fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let usual = Command::new(["bazel", "test", "//..."]);
    let command = if request.command.argv.is_empty() && !request.command.sealed { &usual } else { &request.command };
    let mut run = Invocation::new(&command.argv).fails_with([3]);
    // An id is a whole target.
    run.isolation = Isolation::Test;
    run.uses_daemon = true;
    let Some(verb) = verb(command).filter(|_| !command.sealed) else {
        return run.unsteered(request, "Bazel can be steered only when the command is bazel test itself");
    };
    let mut args = run.argv.split_off(verb + 1);
    let mut patterns = args.split_off(args.iter().position(|word| word == "--").unwrap_or(args.len()));
    for want in request.changes() {
        match want {
            Want::Only(tests) | Want::Sequence(tests) if matches!(want, Want::Only(_)) || tests.len() == 1 => {
                remove_targets(&mut args);
                patterns = tests.iter().map(ToString::to_string).collect();
                patterns.insert(0, "--".into());
            }
            Want::Workers(count) => args.push(format!("--local_test_jobs={count}")),
            other => return Err(Unsupported::want("Bazel", other)),
        }
    }
    args.push("--nocache_test_results".into());
    if !request.for_people && !command.has_flag(&["--test_output"]) {
        // A failure has no message otherwise, and every failure of a target would have one signature.
        args.push("--test_output=errors".into());
    }
    args.extend(request.keep_going.then(|| "--test_keep_going".into()));
    args.extend(request.no_retries.then(|| "--flaky_test_attempts=1".into()));
    run.args(args).args(patterns);
    Ok(run)
}

fn remove_targets(args: &mut Vec<String>) {
    remove_options(args, &["--target_pattern_file"]);
    let (mut after_option, mut after_label_option) = (false, false);
    args.retain(|word| {
        let pattern = word.starts_with(['@', ':']) || word.starts_with("//") || word.ends_with("...");
        let keep = word.starts_with('-') || after_label_option || after_option && !pattern;
        after_option = word.starts_with('-') && !word.contains('=');
        after_label_option = TAKE_LABELS.contains(&word.as_str());
        keep
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replaces_targets_and_keeps_options() {
        let command = Command::new("bazel test shop/... -c opt --platforms //p:x -k //... -- -//slow/...".split(' '));
        let run = drive(&Request::new(command, vec![Want::Only(vec!["//a:b".into()])])).unwrap();
        let expected = "bazel test -c opt --platforms //p:x -k --nocache_test_results --test_output=errors -- //a:b";
        assert_eq!(run.argv.join(" "), expected);
    }
}
