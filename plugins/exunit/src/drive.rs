//! Steers `mix test`.

use flakehost_plugin::TestId;
use flakehost_plugin::drive::{Command, Invocation, Request, Unsupported, Want, remove_flags, remove_options};

/// The files in which a project may set formatters, which `--formatter` would replace.
pub const SETTINGS: [&str; 4] = ["mix.exs", "test/test_helper.exs", "config/config.exs", "config/test.exs"];

/// The index of `mix` in a `mix test` command.
pub fn mix(command: &Command) -> Option<usize> {
    command.find(&["mix"]).filter(|at| command.argv.get(at + 1).is_some_and(|task| task == "test"))
}

pub fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let usual = Command::new(["mix", "test"]);
    let command = if request.command.argv.is_empty() && !request.command.sealed { &usual } else { &request.command };
    let chosen_code = remove_options(&mut command.argv.clone(), &["--exit-status"]).pop();
    let mut run =
        Invocation::new(&command.argv).fails_with([chosen_code.and_then(|code| code.parse().ok()).unwrap_or(2)]);
    // Mix looks at the warnings only once every test has passed.
    run.goes_on = command.has_flag(&["--warnings-as-errors"]);
    let Some(program) = mix(command).filter(|_| !command.sealed) else {
        return run.unsteered(request, "ExUnit can be steered only when the command is mix test itself");
    };
    let mut args = run.argv.split_off(program + 2);
    if request.keep_going {
        remove_options(&mut args, &["--max-failures"]);
    }
    if request.no_thresholds {
        remove_flags(&mut args, &["--cover"]);
    }
    if let Some(seed) = run.earlier_seed(request) {
        // These narrow a run by the results that Mix cached.
        remove_flags(&mut args, &["--failed", "--stale"]);
        remove_options(&mut args, &["--seed"]);
        args.extend(["--seed".into(), seed.to_string()]);
    }
    for want in request.changes() {
        match want {
            Want::Only(tests) => select(&mut args, tests),
            Want::Sequence(tests) if tests.len() == 1 => select(&mut args, tests),
            // Seed 0 means the order of definition.
            Want::Shuffled(seed) => args.extend(["--seed".into(), (u64::from(*seed) + 1).to_string()]),
            Want::Workers(count) => args.extend(["--max-cases".into(), count.to_string()]),
            other => return Err(Unsupported::want("ExUnit", other)),
        }
    }
    run.args(args);
    let own_formatters =
        SETTINGS.iter().any(|file| ["formatter", "apps_path"].iter().any(|word| request.project.mentions(file, word)));
    // Behind a launcher, such as a container's, the helper file may be out of reach.
    if !request.for_people && command.argv[0] == "mix" && (!own_formatters || !request.is_plain()) {
        name_passes(request, &mut run);
    }
    Ok(run)
}

/// Tests are selected by name, since an id has no line; a namesake in another module runs too.
fn select(args: &mut Vec<String>, tests: &[TestId]) {
    remove_options(args, &["--only", "--include", "--name-pattern", "-n", "--partitions"]);
    remove_flags(args, &["--failed", "--stale"]);
    for word in args.iter_mut() {
        word.truncate(word.find(".exs:").map_or(word.len(), |at| at + ".exs".len()));
    }
    // `--only` would fail each application of an umbrella that holds none of the tests.
    args.extend(["--exclude".into(), "test".into()]);
    for id in tests.iter().map(TestId::as_str) {
        let name = id.rsplit_once(" (").map_or(id, |(name, _)| name);
        // An id spells a tab as `\t`, and a name may also hold those two characters.
        let raw = name.replace(r"\t", "\t").replace(r"\n", "\n").replace(r"\r", "\r");
        for name in [name].into_iter().chain((raw != name).then_some(&*raw)) {
            args.extend(["--include".into(), format!("test:{name}")]);
        }
    }
}

fn name_passes(request: &Request, run: &mut Invocation) {
    run.files.insert("formatter.exs".into(), include_str!("formatter.exs").into());
    run.argv.splice(..0, ["elixir".into(), "-r".into(), request.scratch_path("formatter.exs"), "-S".into()]);
    if !request.command.has_flag(&["--formatter"]) {
        run.args(["--formatter", "ExUnit.CLIFormatter"]);
    }
    run.args(["--formatter", "Flakehost.Formatter"]).reports.push("exunit.log".into());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selects_by_name() {
        let command = Command::new(["mix", "test", "--failed", "test/a_test.exs:4"]);
        let mut request = Request::new(command, vec![Want::Only(vec!["test a (b) (Shop.ATest)".into()])]);
        request.for_people = true;
        let argv = drive(&request).unwrap().argv;
        assert_eq!(argv[2..], ["test/a_test.exs", "--exclude", "test", "--include", "test:test a (b)"]);
    }

    #[test]
    fn leaves_a_projects_own_formatters() {
        let mut request = Request::new(Command::new(["mix", "test"]), vec![]);
        assert_eq!(drive(&request).unwrap().reports, ["exunit.log"]);
        request.project.texts.insert("test/test_helper.exs".into(), "formatters: [JUnitFormatter]".into());
        assert_eq!(drive(&request).unwrap().argv, ["mix", "test"]);
    }
}
