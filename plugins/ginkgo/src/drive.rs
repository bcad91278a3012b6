//! Steers the `ginkgo` command, whose flags were renamed in version 2.

use flakehost_plugin::drive::{Invocation, Request, Unsupported, WORKER_SPLIT, Want, remove_flags, remove_options};
use flakehost_plugin::{TestId, regex};

/// Ginkgo matches a focus against the suite's name and the spec's text. An id may end in labels, which are not text.
fn focus(test: &TestId) -> String {
    // A space in an id may stand for a tab or a line break.
    let loose = |text: &str| regex::escape(text).replace(' ', r"\s+");
    match test.as_str().rsplit_once(" [").filter(|(_, labels)| labels.ends_with(']')) {
        Some((text, labels)) => format!(r"\s{}(\s+\[{})?\s*$", loose(text), regex::escape(labels)),
        None => format!(r"\s{}\s*$", loose(test.as_str())),
    }
}

/// Each of these flags with one dash and with two.
fn spellings(names: &str) -> Vec<String> {
    names.split(' ').flat_map(|name| [format!("-{name}"), format!("--{name}")]).collect()
}

fn drop_options(args: &mut Vec<String>, names: &str) {
    remove_options(args, &spellings(names).iter().map(String::as_str).collect::<Vec<_>>());
}

fn drop_flags(args: &mut Vec<String>, names: &str) {
    remove_flags(args, &spellings(names).iter().map(String::as_str).collect::<Vec<_>>());
}

pub fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let mut command = request.command.clone();
    if command.argv.is_empty() && !command.sealed {
        command.argv = vec!["ginkgo".into(), "-r".into()];
    }
    let mut invocation = Invocation::new(&command.argv).fails_with([1]);
    let Some(at) = command.find(&["ginkgo"]).filter(|_| !command.sealed) else {
        return invocation.unsteered(request, "Ginkgo can be steered only when the command is ginkgo itself");
    };
    let subcommand = command.argv.get(at + 1).is_some_and(|word| word == "run");
    let mut args = invocation.argv.split_off(at + 1 + usize::from(subcommand));
    // Version 2 still takes the old names, with a warning.
    let is_new = request.project.mentions("go.mod", "ginkgo/v2") || command.argv[at].contains("/v2/");
    let flag = |old: &str, new: &str| format!("-{}", if is_new { new } else { old });
    if let Some(seed) = invocation.earlier_seed(request) {
        drop_options(&mut args, "seed");
        invocation.args([format!("-seed={seed}")]);
        if command.has_flag(&["-p", "--p", "-procs", "--procs", "-nodes", "--nodes"]) {
            invocation.order_not_kept = Some(WORKER_SPLIT.into());
        }
    }
    for want in request.changes() {
        match want {
            Want::Sequence(tests) if tests.len() != 1 => return Err(Unsupported::want("Ginkgo", want)),
            Want::Only(tests) | Want::Sequence(tests) => {
                drop_options(&mut args, "focus junit-report json-report");
                invocation.args([format!("-focus={}", tests.iter().map(focus).collect::<Vec<_>>().join("|"))]);
            }
            Want::Shuffled(seed) => {
                drop_options(&mut args, "seed");
                invocation.args([flag("randomizeAllSpecs", "randomize-all"), format!("-seed={seed}")]);
            }
            Want::Workers(count) => {
                drop_options(&mut args, "nodes procs");
                drop_flags(&mut args, "p");
                invocation.args([format!("-nodes={count}")]);
            }
            _ => return Err(Unsupported::want("Ginkgo", want)),
        }
    }
    if request.no_retries {
        drop_options(&mut args, "flakeAttempts flake-attempts");
    }
    if request.keep_going {
        drop_flags(&mut args, "failFast fail-fast");
    }
    if !request.for_people {
        // Nothing in the output shows that later suites were left out.
        drop_flags(&mut args, "v vv succinct keepGoing keep-going");
        invocation.args(["-v".into(), flag("keepGoing", "keep-going")]);
    }
    invocation.args(args);
    Ok(invocation)
}
