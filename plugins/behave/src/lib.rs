//! behave. An id is `features/cart.feature::adds tax`, and that of an outline's row ends as `prices -- @1.2` does.

mod console;

use flakehost_plugin::drive::{Command, EnvMode, Invocation, Project, Request, Suggestion, Unsupported, Want};
use flakehost_plugin::shared::js::{self, Plan, Words};
use flakehost_plugin::{Attempt, Confidence, Framing, Hook, Info, Input, Outcome, Parsed, Plugin, Test, text};

/// The plugin.
#[derive(Default)]
pub struct Behave;

flakehost_plugin::register!(Behave);

const SIDE_REPORT: &str = r#"{"flakehost": "behave""#;
const CONFIGS: [&str; 5] = ["behave.ini", ".behaverc", "setup.cfg", "tox.ini", "pyproject.toml"];

flakehost_plugin::patterns! {
    /// `default_format = progress`
    DEFAULT_FORMAT = r#"(?m)^default_format *[=:] *["']?([\w.:]+)"#;
}

/// Where the console shows what the tests printed.
fn framing() -> Framing {
    let failure = r" +\S.* # \S+\.py:[0-9]+\n +(?:ASSERT FAILED|Assertion Failed|Traceback)";
    let summary = r"[0-9]+ scenarios? passed, ";
    Framing::new(failure, summary)
}

impl Plugin for Behave {
    fn info(&self) -> Info {
        Info::new("behave", env!("CARGO_PKG_VERSION"))
            .about("behave's console")
            .id_pattern("::")
            .hooks([Hook::Parse, Hook::Drive, Hook::Suggest])
            .reporting_flags(["-f=", "--format=", "-o=", "--outfile=", "--color", "--no-color", "--no-timings"])
            .markers([" scenarios passed, ", " scenario passed, "])
            .framing(framing())
            .reads(CONFIGS)
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(input.text.starts_with(SIDE_REPORT) || input.is_log() && console::detect(input.text))
    }

    fn parse(&self, input: &Input) -> Parsed {
        if input.is_log() { console::parse(input) } else { js::read_json(input.text, |read| side_report(input, read)) }
    }

    fn recognize(&self, command: &Command) -> Confidence {
        // Django's `manage.py behave` has options of its own.
        Confidence::sure_if(command.find(&["behave"]).is_some() && command.find(&["manage.py"]).is_none())
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        let mut invocation = Invocation::new(&request.command.argv).fails_with([1]);
        let mut rest = request.clone();
        for want in &request.wants {
            if let Want::HashSeed(seed) = want {
                invocation.env("PYTHONHASHSEED", EnvMode::Set, seed.to_string());
                rest.wants.retain(|other| other != want);
            }
        }
        let plan = Plan::of("behave", &rest, |want| matches!(want, Want::Only(_) | Want::SameOrder(_)))?;
        if request.command.sealed {
            return Ok(invocation);
        }
        let mut words = Words::of(request, &["behave"], &["behave"])?;
        if request.keep_going {
            words.remove_switches(&["--stop"]);
        }
        if let Some(tests) = &plan.chosen {
            let names = tests.iter().map(|test| test.as_str().split_once("::").map_or(test.as_str(), |(_, name)| name));
            words.remove_options(&["--name", "-n"]);
            words.add([format!("--name={}", js::any_of(request, names.map(js::escape)))]);
        }
        if !request.for_people {
            add_report(request, &mut words, &mut invocation);
        }
        invocation.argv = words.join();
        Ok(invocation)
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        let has_steps = project.files.iter().any(|file| file.starts_with("features/steps/") && file.ends_with(".py"));
        Suggestion::new("behave", Confidence::maybe_if(has_steps))
    }
}

fn add_report(request: &Request, words: &mut Words, invocation: &mut Invocation) {
    // Any format takes the place of the default one.
    if !words.args.iter().any(|word| word.starts_with("-f") || word.starts_with("--format")) {
        let configured = request.project.texts.values().find_map(|text| DEFAULT_FORMAT.captures(text));
        words.add([format!("--format={}", configured.as_ref().map_or("pretty", |found| &found[1]))]);
    }
    // Formats and files are paired in order, and a format with no file goes last.
    let own = ["--format=flakehost_behave:Report".into(), format!("--outfile={}", request.scratch_path("behave.json"))];
    words.args.splice(..0, own);
    invocation.env("PYTHONPATH", EnvMode::PrependPath, &request.scratch);
    invocation.files.insert("flakehost_behave.py".into(), include_str!("../helper/flakehost_behave.py").into());
    invocation.reports.push("behave.json".into());
}

fn side_report(input: &Input, mut parsed: Parsed) -> Parsed {
    let read = |test: Test| {
        let (file, name) = test.id.as_str().split_once("::")?;
        let lines = test.message().unwrap_or_default().lines();
        Some(scenario(input, file, name, attempt(test.attempts.last()?.outcome, lines)))
    };
    parsed.tests = std::mem::take(&mut parsed.tests).into_iter().filter_map(read).collect();
    parsed
}

fn scenario(input: &Input, file: &str, name: &str, attempt: Attempt) -> Test {
    let file = text::relative(file, input.dir.as_deref());
    let mut test = Test::new(format!("{file}::{name}"), attempt);
    test.named(name.trim()).in_file(&file);
    test
}

/// An attempt whose message has no traceback and no captured output.
fn attempt<'a>(outcome: Outcome, lines: impl IntoIterator<Item = &'a str>) -> Attempt {
    let is_capture = |line: &&str| line.trim_start().to_lowercase().starts_with("captured ");
    let whole = text::dedent(lines.into_iter().take_while(|line| !is_capture(line)));
    let exception = match whole.rsplit_once("Traceback (most recent call last):\n") {
        Some((before, _)) if before.to_lowercase().starts_with("assert") => before.to_owned(),
        Some((_, frames)) => text::dedent(frames.lines().skip_while(|line| line.starts_with(' '))),
        None => whole,
    };
    Attempt::new(outcome, &exception)
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::kit;

    use super::*;

    #[test]
    fn fixtures() {
        insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&Behave, path)));
    }

    #[test]
    fn the_report_comes_before_the_users_formats() {
        let argv =
            |command: &str| Behave.drive(&Request::new(Command::new(command.split(' ')), Vec::new())).unwrap().argv;
        assert_eq!(argv("behave -f plain")[2..], ["--outfile=/behave.json", "-f", "plain"]);
        assert_eq!(argv("behave")[3..], ["--format=pretty"]);
    }
}
