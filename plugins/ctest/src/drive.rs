//! Steers `ctest`.

use flakehost_plugin::TestId;
use flakehost_plugin::drive::{
    Command, EnvMode, Invocation, Isolation, Request, Unsupported, Want, remove_flags, remove_options,
};

/// CMake cannot compile a regular expression of more than 65,535 bytes, and spends several on each alternative.
const MAX_PATTERN: usize = 20_000;

pub fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let usual = Command::new(["ctest"]);
    let command = if request.command.argv.is_empty() && !request.command.sealed { &usual } else { &request.command };
    let mut run = Invocation::new(&command.argv).fails_with([8]);
    run.isolation = Isolation::Test;
    if !request.for_people {
        // A failure has no message otherwise, and every failure of a test would have one signature.
        run.env("CTEST_OUTPUT_ON_FAILURE", EnvMode::Set, "1");
    }
    let scripted = command.sealed || command.has_flag(&["-S", "--script", "--build-and-test"]);
    let Some(program) = command.find(&["ctest"]).filter(|_| !scripted) else {
        return run.unsteered(request, "CTest can be steered only when the command is ctest itself");
    };
    let mut args = run.argv.split_off(program + 1);
    let for_tests = args.split_off(args.iter().position(|word| word == "--").unwrap_or(args.len()));
    if request.keep_going {
        remove_flags(&mut args, &["--stop-on-failure"]);
    }
    if request.no_retries {
        remove_options(&mut args, &["--repeat", "--repeat-until-fail"]);
    }
    for want in request.changes() {
        match want {
            Want::Only(tests) => select(&mut args, tests)?,
            Want::Sequence(tests) if tests.len() == 1 => select(&mut args, tests)?,
            Want::Workers(count) => args.extend(["-j".into(), count.to_string()]),
            Want::List => args.push("-N".into()),
            other => return Err(Unsupported::want("CTest", other)),
        }
    }
    run.args(args).args(for_tests);
    Ok(run)
}

fn select(args: &mut Vec<String>, tests: &[TestId]) -> Result<(), Unsupported> {
    remove_options(args, &["-R", "--tests-regex", "-I", "--tests-information", "--tests-from-file"]);
    remove_flags(args, &["--rerun-failed", "-U", "--union"]);
    // A space in an id may stand for a tab, and an id has none at its ends.
    let names: Vec<String> =
        tests.iter().map(|id| flakehost_plugin::regex::escape(id.as_str()).replace(' ', ".")).collect();
    let pattern = format!("^ *({}) *$", names.join("|"));
    if pattern.len() > MAX_PATTERN {
        return Err(Unsupported::new("CTest cannot select so many tests by name"));
    }
    args.extend(["-R".into(), pattern]);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selects_by_exact_name() {
        let only = vec![Want::Only(vec!["a".into(), "a (c++)".into()])];
        let run = drive(&Request::new(Command::new(["ctest", "-R", "x", "-C", "Debug"]), only.clone())).unwrap();
        assert_eq!(run.argv, ["ctest", "-C", "Debug", "-R", r"^ *(a|a.\(c\+\+\)) *$"]);
        assert!(drive(&Request::new(Command::new(["make", "test"]), only)).is_err());
    }
}
