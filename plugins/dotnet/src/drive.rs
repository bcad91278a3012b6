//! Steers `dotnet test` on VSTest. Its filter language serves some frameworks on Microsoft.Testing.Platform too.

use flakehost_plugin::TestId;
use flakehost_plugin::drive::{Command, Invocation, Request, Unsupported, Want, remove_options};

use crate::console::without_arguments;
use crate::platform;

pub fn starts_tests(command: &Command) -> bool {
    command.find(&["dotnet"]).and_then(|at| command.argv.get(at + 1)).is_some_and(|verb| verb == "test")
}

pub fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let usual = Command::new(["dotnet", "test"]);
    let command = if request.command.argv.is_empty() && !request.command.sealed { &usual } else { &request.command };
    // VSTest exits 1, and Microsoft.Testing.Platform 2.
    let mut run = Invocation::new(&command.argv).fails_with([1, 2]);
    let settings = run.argv.split_off(run.argv.iter().position(|word| word == "--").unwrap_or(run.argv.len()));
    let is_in_reach = starts_tests(command) && !command.sealed;
    let is_platform = platform::is_chosen(&request.project);
    if is_platform {
        run = run.fails_with([platform::TESTS_FAILED]);
    }
    for want in request.changes() {
        let (Want::Only(tests), true) = (want, is_in_reach) else {
            return Err(Unsupported::want("this dotnet command", want));
        };
        if is_platform {
            platform::select(&request.project, tests, &mut run)?;
            continue;
        }
        filter(tests, &mut run)?;
        if !request.for_people {
            run.args(["--logger", "console;verbosity=normal"]);
        }
    }
    if is_platform && is_in_reach && !request.for_people && !command.has_flag(&["--output"]) {
        run.args(["--output", "Detailed"]);
    }
    run.args(settings);
    Ok(run)
}

/// Replaces the user's filter with one for these tests.
pub fn filter(tests: &[TestId], run: &mut Invocation) -> Result<(), Unsupported> {
    remove_options(&mut run.argv, &["--filter"]);
    run.args(["--filter".into(), tests.iter().map(condition).collect::<Result<Vec<_>, _>>()?.join("|")]);
    Ok(())
}

/// A test's method. Frameworks disagree on whether a row's arguments are part of its name, so every row runs.
pub fn method(id: &TestId) -> Result<&str, Unsupported> {
    let method = without_arguments(id.as_str());
    if method.is_empty() || !method.chars().all(|c| c.is_alphanumeric() || "._+`".contains(c)) {
        return Err(Unsupported::new(format!("dotnet test cannot select `{id}` by its display name")));
    }
    Ok(method)
}

fn condition(id: &TestId) -> Result<String, Unsupported> {
    let method = method(id)?;
    let exact = method == id.as_str() && method.contains('.');
    Ok(format!("FullyQualifiedName{}{method}", if exact { '=' } else { '~' }))
}

#[test]
fn filters_before_the_run_settings() {
    let only = vec![Want::Only(vec!["A.B.c".into(), "A.B.d(x: 1)".into()])];
    let run = drive(&Request::new(Command::new(["dotnet", "test", "--filter", "x", "--", "a=b"]), only)).unwrap();
    assert_eq!(run.argv[2..4], ["--filter", "FullyQualifiedName=A.B.c|FullyQualifiedName~A.B.d"]);
    assert_eq!(run.argv[6..], ["--", "a=b"]);
}
