//! The plugin for Python's unittest, and for the runners built on it: Django's, CPython's regrtest and xmlrunner.

mod console;
mod drive;
mod id;
mod regrtest;
mod report;
mod xmlrunner;

use flakehost_plugin::drive::{Command, Invocation, Project, Request, Snippet, Suggestion, Unsupported};
use flakehost_plugin::{Confidence, Format, Framing, Hook, Info, Input, Parsed, Plugin, TestId};

/// The plugin.
#[derive(Default)]
pub struct Unittest;

flakehost_plugin::register!(Unittest);

flakehost_plugin::patterns! {
    /// `Used shuffle seed: 1234 (generated)`
    SEED = r"Used shuffle seed: ([0-9]+)";
}

const REPORTING_FLAGS: &str = "-q --quiet -v --verbose --locals --durations= --no-color --force-color";

/// Where the console shows what the tests printed.
fn framing() -> Framing {
    let failure = r"={70}\n(?:FAIL|ERROR): |(?:[.FEsxu]+|.* \.\.\. (?:FAIL|ERROR))\n+Std(?:out|err):$";
    let summary = r"Ran [0-9]+ tests? in .*\n+(?:OK|FAILED|NO TESTS RAN)";
    let start = concat!(
        r"(?:Std(?:out|err):\n|[\w.]*(?:Error|Exception): (?:.*[ \n])?)",
        r"(?<own>[.FEsxu]+\n(?:={70}|-{70})$|[\w.]+ \([\w.]+\) \.\.\. )"
    );
    Framing::new(failure, summary).start(start)
}

impl Plugin for Unittest {
    fn info(&self) -> Info {
        Info::new("unittest", env!("CARGO_PKG_VERSION"))
            .about("Python's unittest, with Django's runner, regrtest and xmlrunner's XML")
            .id_pattern(r"\.")
            .hooks([Hook::Parse, Hook::Drive, Hook::SkipSnippet, Hook::Suggest])
            .reporting_flags(REPORTING_FLAGS.split(' '))
            .markers(console::MARKERS)
            .framing(framing())
    }

    fn detect(&self, input: &Input) -> Confidence {
        match input.format {
            Format::Xml => Confidence::sure_if(xmlrunner::detect(input)),
            Format::Json => Confidence::sure_if(report::detect(input.text)),
            _ => console::detect(input.text),
        }
    }

    fn parse(&self, input: &Input) -> Parsed {
        let mut parsed = match input.format {
            Format::Xml => xmlrunner::parse(input),
            Format::Json => report::parse(input.text),
            _ => console::parse(input.text).with_seeds(input.text, &SEED),
        };
        id::describe(&mut parsed);
        parsed
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(drive::runner(command).is_some())
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        let drive = |request: &Request| {
            let load = |invocation: &mut Invocation| drive::load_hook(request, invocation, flakehost_leaks::UNITTEST);
            flakehost_leaks::drive_python(request, drive::drive, load)
        };
        flakehost_pauses::drive_with(request, drive, |invocation| {
            drive::load_hook(request, invocation, (flakehost_pauses::PYTHON_MODULE, flakehost_pauses::PYTHON));
            Ok(())
        })
    }

    fn skip_snippet(&self, tests: &[TestId]) -> Option<Snippet> {
        // A JSON string is also a Python one.
        let entry = |test: &TestId| format!("    {},\n", serde_json::Value::from(test.as_str()));
        let text = format!(
            r#"import unittest

QUARANTINED = {{
{}}}


def _run(test, result=None, run=unittest.TestCase.run):
    if test.id() in QUARANTINED:
        skipped = unittest.skip("quarantined as flaky")(lambda: None)
        setattr(test, test._testMethodName, skipped)
    return run(test, result)


unittest.TestCase.run = _run
"#,
            tests.iter().map(entry).collect::<String>()
        );
        let note =
            "unittest has no configuration: put this in a module that every run imports. It skips exactly these tests.";
        (!tests.is_empty()).then(|| Snippet::new("tests/__init__.py", text, note))
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        let has_tests = |folder: &str| {
            let start = format!("{folder}test");
            let names = project.files.iter().filter_map(|file| file.strip_prefix(&start));
            names.into_iter().any(|name| name.ends_with(".py") && !name.contains('/'))
        };
        let command = match ["tests", "test"].into_iter().find(|folder| has_tests(&format!("{folder}/"))) {
            _ if project.has("manage.py") => "python3 manage.py test".into(),
            Some(folder) if !project.has(&format!("{folder}/__init__.py")) => {
                format!("python3 -m unittest discover -s {folder}")
            }
            None if !has_tests("") => return None,
            _ => "python3 -m unittest".into(),
        };
        // The same files may be pytest's.
        Suggestion::new(&command, Confidence::Maybe)
    }
}

#[test]
fn fixtures() {
    insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(flakehost_plugin::kit::snapshot(&Unittest, path)));
}

#[test]
fn conforms() {
    flakehost_plugin::kit::assert_conforms(&Unittest, concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures"));
}
