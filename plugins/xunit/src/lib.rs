//! xUnit.net's own runners, and their XML. Under `dotnet test`, the `dotnet` plugin reads xUnit's tests.

mod console;
mod report;

use flakehost_plugin::drive::{
    Command, FailureExit, Invocation, Request, Unsupported, Want, remove_flags, remove_options,
};
use flakehost_plugin::{Confidence, Framing, Hook, Info, Input, Parsed, Plugin, TestId};

/// The plugin.
#[derive(Default)]
pub struct Xunit;

flakehost_plugin::register!(Xunit);

impl Plugin for Xunit {
    fn info(&self) -> Info {
        Info::new("xunit", env!("CARGO_PKG_VERSION"))
            .about("xUnit.net: its console runners and their XML")
            .hooks([Hook::Parse, Hook::Drive])
            .reporting_flags(["-nologo", "-nocolor", "-verbose", "-diagnostics", "-xml=", "-html=", "-junit="])
            .markers(["<assemblies", "xUnit.net ", console::SUMMARY_HEADING])
            .framing(Framing::new(r"    \S.* \[FAIL\]$", console::SUMMARY_HEADING))
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(report::detect(input) || input.is_log() && console::detect(input.text))
    }

    fn parse(&self, input: &Input) -> Parsed {
        if input.is_log() && !report::detect(input) { console::parse(input.text) } else { report::parse(input) }
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(starts_runner(command))
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        let command = &request.command;
        let mut run = Invocation::new(&command.argv).fails_with([1]);
        if command.argv.iter().any(|word| word.eq_ignore_ascii_case("-stoponfail")) {
            // The summary does not show that tests were left unrun.
            run.failure_exit = FailureExit::Unknown;
        }
        if command.sealed || !starts_runner(command) {
            return run.unsteered(request, "the command does not show xUnit's console runner");
        }
        for want in request.changes() {
            let Want::Only(tests) = want else { return Err(Unsupported::want("xUnit's console runner", want)) };
            remove_options(&mut run.argv, &["-method"]);
            for test in tests {
                run.args(["-method", method(test)?]);
            }
        }
        if request.keep_going {
            remove_flags(&mut run.argv, &["-stoponfail", "-stopOnFail"]);
        }
        // There is one XML report, so a plain run leaves the user's alone.
        if !request.for_people && (!command.has_flag(&["-xml"]) || !request.is_plain()) {
            remove_options(&mut run.argv, &["-xml"]);
            run.args(["-xml".into(), request.scratch_path("xunit.xml")]).reports.push("xunit.xml".into());
        }
        Ok(run)
    }
}

fn starts_runner(command: &Command) -> bool {
    let is_runner = |word: &String| {
        let name = flakehost_plugin::drive::program_name(word).trim_end_matches(".dll").trim_end_matches(".x86");
        matches!(name, "xunit.console" | "xunit.v3.runner.console")
    };
    command.argv.iter().any(is_runner)
        || command.find(&["dotnet"]).is_some_and(|at| command.find(&["xunit"]) == Some(at + 1))
}

/// What `-method` takes. Every row of a theory runs.
fn method(test: &TestId) -> Result<&str, Unsupported> {
    let method = test.as_str().split(['(', '<']).next().unwrap_or_default();
    let is_qualified = method.contains('.') && method.chars().all(|c| c.is_alphanumeric() || "._+`".contains(c));
    is_qualified
        .then_some(method)
        .ok_or_else(|| Unsupported::new(format!("xUnit cannot select `{test}` by its display name")))
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::kit;

    use super::*;

    #[test]
    fn fixtures() {
        insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&Xunit, path)));
    }

    #[test]
    fn a_method_is_selected_and_a_display_name_is_refused() {
        let only = |id: &str| {
            let command = Command::new(["mono", "tools/xunit.console.exe", "Shop.dll"]);
            Xunit.drive(&Request::new(command, vec![Want::Only(vec![id.into()])]))
        };
        assert_eq!(
            only("Shop.Cart.Totals(price: 1.5)").unwrap().argv[3..],
            ["-method", "Shop.Cart.Totals", "-xml", "/xunit.xml"]
        );
        assert!(only("Shop.Cart.adds the tax").is_err());
    }
}
