//! The report of `--junitxml`, with its dotted names turned back into node ids.

use flakehost_plugin::shared::junit::{self, Case, Entry, Repeats};
use flakehost_plugin::{Input, Parsed, Test, text};

use crate::{id, message};

pub fn detect(input: &Input) -> bool {
    junit::head(input).is_some_and(|head| {
        // `junit_suite_name` renames the suite, but not the root; before pytest 5 only pytest counted `skips`.
        head.suite.value("name") == "pytest"
            || head.root.value("name") == "pytest tests"
            || (head.suite.has("skips") && head.case.value("file").ends_with(".py"))
    })
}

pub fn parse(input: &Input) -> Parsed {
    // rerunfailures writes a failed attempt as an empty case, which the suite does not count.
    let declared = junit::head(input).map_or(0, |head| head.suite.count("tests"));
    match read(input, Repeats::Distinct) {
        (_, cases) if cases > declared => read(input, Repeats::RetriesShownAsPasses).0,
        (parsed, _) => parsed,
    }
}

/// The tests, and how many cases they came from.
fn read(input: &Input, repeats: Repeats) -> (Parsed, u64) {
    let (mut errors, mut home, mut cases) = (Vec::new(), Home::default(), 0);
    let mut parsed = junit::parse(input, repeats, |case| {
        cases += 1;
        if case.name.is_empty() {
            // What pytest leaves of the test that an interruption cut short.
            errors.push("pytest was interrupted".to_owned());
            return Entry::Ignored;
        }
        let mut test = home.test(case);
        if let Some(attempt) = test.attempts.last_mut().filter(|attempt| attempt.outcome.is_failure()) {
            let message = message_of(case);
            *attempt = message::attempt(attempt.outcome, &message);
            if case.classname == "pytest" && case.name == "internal" {
                return Entry::Error(format!("pytest had an internal error: {message}"));
            } else if case.classname.is_empty() {
                errors.push(message::uncollected(test.id.as_str(), &message));
            }
        }
        test.into()
    });
    parsed.errors.extend(errors);
    (parsed, cases)
}

/// The module or class of the latest case. Neighbours share it, so it is spelled once.
#[derive(Default)]
struct Home {
    classname: String,
    written_file: String,
    /// What its tests' ids start with.
    prefix: String,
    file: Option<String>,
}

impl Home {
    fn holds(&self, case: &Case) -> bool {
        // `==` on two empty strings stalls some processors.
        let is_same_file =
            if case.file.is_empty() { self.written_file.is_empty() } else { self.written_file == case.file };
        !self.prefix.is_empty() && is_same_file && self.classname == case.classname
    }

    fn test(&mut self, case: &Case) -> Test {
        let name = &*case.name;
        let is_odd = |byte| (byte == b'.') | (byte == b':') | (byte == b'@') | (byte == b'(');
        let is_ordinary = !text::has_byte(name, is_odd) && name.ends_with(|c: char| c.is_ascii_graphic());
        if is_ordinary && self.holds(case) {
            let mut id = String::with_capacity(self.prefix.len() + name.len());
            id.push_str(&self.prefix);
            id.push_str(name);
            let mut test = case.test(id);
            (test.name, test.file) = (Some(name.into()), self.file.clone());
            return test;
        }
        let mut test = case.test(node_id(case));
        id::describe(&mut test);
        if let Some(prefix) = test.id.as_str().strip_suffix(name).filter(|start| is_ordinary && start.ends_with("::")) {
            let (classname, written_file) = (case.classname.to_string(), case.file.to_string());
            *self = Self { classname, written_file, prefix: prefix.into(), file: test.file.clone() };
        }
        test
    }
}

fn message_of(case: &Case) -> String {
    let Some(failure) = case.failure() else { return String::new() };
    let (brief, traceback) = (failure.element.value("message"), failure.text());
    if traceback.lines().any(|line| line.starts_with("E  ")) || brief.is_empty() {
        return message::of(&traceback.lines().collect::<Vec<_>>());
    }
    let phases = ["failed on setup with \"", "failed on teardown with \""];
    let quoted = phases.iter().find_map(|phase| brief.strip_prefix(phase)?.strip_suffix('"'));
    message::of_field(quoted.unwrap_or(&brief))
}

fn node_id(case: &Case) -> String {
    let (classname, name) = (&*case.classname, &*case.name);
    let file = case.file.replace('\\', "/");
    if classname.is_empty() {
        return if file.is_empty() { name.replace('.', "/") + ".py" } else { file };
    }
    // A text file of doctests: `doc.guide.rst` and `guide.rst`.
    if let Some(folders) = classname.strip_suffix(name).filter(|_| name.contains('.')) {
        return format!("{}{name}::{name}", folders.replace('.', "/"));
    }
    // `file` is where the test was defined, which for an inherited test is not where it was collected.
    let module = file.strip_suffix(".py").map(|stem| stem.replace('/', "."));
    let classes =
        module.and_then(|module| classname.strip_prefix(&module)).filter(|c| c.is_empty() || c.starts_with('.'));
    let (file, classes) = classes.map(|classes| (file, classes)).unwrap_or_else(|| {
        let mut module = classname;
        while let Some((outer, _)) = module.rsplit_once('.').filter(|(_, last)| last.starts_with(char::is_uppercase)) {
            module = outer;
        }
        (module.replace('.', "/") + ".py", &classname[module.len()..])
    });
    id::normalize(&format!("{file}{}::{name}", classes.replace('.', "::")))
}
