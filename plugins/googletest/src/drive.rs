//! Steers a GoogleTest program. Each of its flags is also a variable, which reaches it through scripts and Makefiles.

use flakehost_plugin::drive::{Command, EnvMode, Invocation, Request, Unsupported, Want, program_name, remove_flags};
use flakehost_plugin::{Confidence, TestId};

/// Seeds run from 1 to this; 0 means the clock.
const MAX_SEED: u32 = 99_999;

pub fn recognize(command: &Command) -> Confidence {
    if command.argv.iter().any(|word| word.starts_with("--gtest_")) {
        return Confidence::Sure;
    }
    let path = command.argv.first().filter(|word| word.contains(['/', '\\']));
    Confidence::maybe_if(
        path.map(|path| program_name(path))
            .is_some_and(|name| ["_test", "_tests", "_unittest", "_unittests"].iter().any(|end| name.ends_with(end))),
    )
}

/// A filter for these tests. Its separators cannot be escaped, but `?` matches them.
pub fn filter(tests: &[TestId]) -> String {
    tests.iter().map(|id| id.as_str().replace([':', '-'], "?")).collect::<Vec<_>>().join(":")
}

pub fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let command = &request.command;
    if command.argv.is_empty() && !command.sealed {
        return Err(Unsupported::new("GoogleTest has no usual command: name the test program"));
    }
    let mut run = Invocation::new(&command.argv).fails_with([1]);
    let mut settings = Vec::from_iter(run.earlier_seed(request).map(|seed| ("random_seed", seed.to_string())));
    for want in request.changes() {
        match want {
            Want::Only(tests) => settings.push(("filter", filter(tests))),
            Want::Sequence(tests) if tests.len() == 1 => settings.push(("filter", filter(tests))),
            Want::Shuffled(seed) => {
                settings.extend([("shuffle", "1".into()), ("random_seed", (seed % MAX_SEED + 1).to_string())]);
            }
            Want::Repeat(times) => settings.push(("repeat", times.to_string())),
            Want::Workers(1) => {}
            other => return Err(Unsupported::want("GoogleTest", other)),
        }
    }
    let takes_flags = !command.sealed && recognize(command) == Confidence::Sure;
    if takes_flags && request.keep_going {
        remove_flags(&mut run.argv, &["--gtest_fail_fast"]);
    }
    if !request.wants.is_empty() && !request.for_people {
        settings.push(("brief", "0".into()));
    }
    for (name, value) in settings {
        let flag = format!("--gtest_{name}");
        // Older versions refuse a flag that they do not know, but ignore its variable.
        if takes_flags && (remove_flags(&mut run.argv, &[&flag]) || name != "brief") {
            run.args([format!("{flag}={value}")]);
        } else {
            run.env(&format!("GTEST_{}", name.to_uppercase()), EnvMode::Set, value);
        }
    }
    Ok(run)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replaces_the_filter() {
        let only = vec![Want::Only(vec!["A.b".into(), "P/C.d/0".into()])];
        let run = drive(&Request::new(Command::new(["./t", "--gtest_filter=A.*"]), only.clone())).unwrap();
        assert_eq!(run.argv, ["./t", "--gtest_filter=A.b:P/C.d/0"]);
        let run = drive(&Request::new(Command::new(["./check.sh"]), only)).unwrap();
        assert_eq!((run.argv.len(), run.env[0].name.as_str()), (1, "GTEST_FILTER"));
    }
}
