//! The Test Anything Protocol from any producer, and Bats, which prints it. An id is the descriptions from the
//! outermost subtest inwards, joined by ` > `.

use flakehost_plugin::drive::{Command, Invocation, Project, Request, Suggestion, Unsupported, Want};
use flakehost_plugin::shared::js::tap::{self, Point};
use flakehost_plugin::shared::js::{self, Plan, Words};
use flakehost_plugin::{Attempt, Confidence, Hook, Info, Input, Outcome, Parsed, Plugin, Test, text};

#[derive(Default)]
pub struct Tap;

flakehost_plugin::register!(Tap);

impl Plugin for Tap {
    fn info(&self) -> Info {
        Info::new("tap", env!("CARGO_PKG_VERSION"))
            .about("The Test Anything Protocol: Bats, tape, node-tap, prove -v and others")
            .hooks([Hook::Parse, Hook::Drive, Hook::Suggest])
            .reporting_flags(["-t", "--tap", "-T", "--timing", "-F=", "--formatter=", "--print-output-on-failure"])
            .priority(-10)
            .markers(["TAP version ", "not ok", "ok 1", "1.."])
    }

    fn detect(&self, input: &Input) -> Confidence {
        let log = input.text;
        let declared = text::lines_with(log, "TAP version ").any(|line| line.starts_with("TAP version "))
            || text::lines_with(log, "1..").any(|line| tap::plan(line).is_some());
        let mut points = text::lines_with(log, "ok").filter_map(|line| tap::point(line.trim_end()));
        // With no header or plan in sight, only a row of numbered points is TAP.
        let found = if declared { points.next() } else { points.filter(|(number, _)| number.is_some()).nth(2) };
        Confidence::sure_if(input.is_log() && found.is_some())
    }

    fn parse(&self, input: &Input) -> Parsed {
        let tap = tap::read(input.text);
        let mut parsed = Parsed::new(Vec::new(), tap.ending);
        // tape and its kin name a test in a comment, and number its assertions.
        let headed = tap.points.first().is_some_and(|first| !first.heading.is_empty() && first.children.is_empty())
            && !input.text.contains("# Subtest")
            && text::lines_with(input.text, "# pass  ").any(|line| line.starts_with('#'));
        for point in &tap.points {
            let group = if headed { [point.heading, js::SEPARATOR].concat() } else { String::new() };
            add(point, &group, &mut parsed.tests);
        }
        parsed.errors.extend(tap.bail_outs.iter().map(|&line| line.to_owned()));
        parsed
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(command.find(&["bats"]).is_some())
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        // Many producers run on Node: tape, node-tap, AVA. In any other, the hook is seen not to load.
        flakehost_pauses::drive_node(request, drive)
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        let file = project.files.iter().find(|file| file.ends_with(".bats"))?;
        let folder = ["test", "tests"].into_iter().find(|&folder| file.split('/').next() == Some(folder));
        Suggestion::new(&format!("bats -r {}", folder.unwrap_or(".")), Confidence::Maybe)
    }
}

/// A pattern that is sure to match a test. Bats matches a name as its source spells it, with any backslashes and tabs,
/// so only the letters and digits are known.
fn loose(name: &str) -> String {
    const OTHER: &str = "[^[:alnum:]]";
    let words: Vec<&str> = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.join(" ") == name {
        words.join(".")
    } else {
        format!("{OTHER}*{}{OTHER}*", words.join(&format!("{OTHER}+")))
    }
}

fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let plan = Plan::of("a TAP producer", request, |want| matches!(want, Want::Only(_) | Want::SameOrder(_)))?;
    // Bats is the one producer whose flags and exit code are known here; an empty command could be any.
    let mut invocation = Invocation::new(&request.command.argv);
    if request.command.find(&["bats"]).is_some() {
        invocation = invocation.fails_with([1]);
    }
    let Some(tests) = plan.chosen else { return Ok(invocation) };
    let mut words = Words::of(request, &["bats"], &[])?;
    words.remove_options(&["--filter", "-f", "--filter-status"]);
    // A retry that selects nothing is noticed. A printed command is not, so it is the wider one.
    let pattern = |name: &str| if request.for_people { loose(name) } else { js::escape(name).replace(r"\/", "/") };
    let names = js::distinct(tests.iter().map(|test| pattern(test.as_str()))).join("|");
    let padding = if request.for_people { " *" } else { "" };
    words.args.splice(..0, ["--filter".into(), format!("^{padding}({names}){padding}$")]);
    invocation.argv = words.join();
    Ok(invocation)
}

/// Adds the leaves under a point, and the point itself if it failed when none of them did.
fn add(point: &Point, group: &str, tests: &mut Vec<Test>) {
    let timed = point.description.strip_suffix("ms").and_then(|rest| rest.rsplit_once(" in "));
    let name = match timed.filter(|(_, time)| time.parse::<u64>().is_ok()).map_or(&*point.description, |(name, _)| name)
    {
        "" => format!("test {}", point.number),
        name => js::without_time(name).to_owned(),
    };
    if !point.excused {
        let inner = [group, &name, js::SEPARATOR].concat();
        point.children.iter().for_each(|child| add(child, &inner, tests));
    }
    if point.children.is_empty() || point.excused || (point.failed() && !point.children.iter().any(Point::failed)) {
        let passed = if point.excused { Outcome::Skipped } else { Outcome::Passed };
        let mut test = Test::new([group, &name].concat(), if point.failed() { failure(point) } else { passed.into() });
        test.named(&name);
        tests.push(test);
    }
}

fn failure(point: &Point) -> Attempt {
    let told = ["message", "error", "stack"].iter().find_map(|key| point.field(key));
    let lines = point.details.iter().map(|line| line.strip_prefix('#').unwrap_or(line));
    let message = told.map_or_else(|| js::message(lines), |told| js::message(told.lines()));
    Attempt::new(Outcome::Failed, &message)
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::{Ending, kit};

    use super::*;

    #[test]
    fn fixtures() {
        insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&Tap, path)));
    }

    fn ids(log: &str) -> (Vec<String>, Ending) {
        let parsed = Tap.parse(&Input::log(log));
        (parsed.tests.iter().map(|test| format!("{} {}", test.id, test.outcome().as_str())).collect(), parsed.ending)
    }

    #[test]
    fn subtests_directives_and_missing_names() {
        let log = "1..3\n    not ok 1 - inner\n    1..1\nnot ok 1 - outer # time=3ms\nnot ok 2 - soon # todo\nok\n";
        assert_eq!(ids(log).0, ["outer > inner failed", "soon skipped", "test 3 passed"]);
        assert_eq!(ids(log).1, Ending::Finished);
    }

    #[test]
    fn an_unmet_plan_is_not_finished() {
        assert_eq!(ids("1..2\nok 1 a\n").1, Ending::CutOff);
        assert_eq!(ids("1..2\nok 1 a\n1..1\nok 1 b\n").1, Ending::CutOff);
        assert_eq!(ids("1..2\nok 1 a\nBail out! no disk\n").1, Ending::StoppedEarly);
    }

    #[test]
    fn tape_names_its_tests_in_comments() {
        let log = "TAP version 13\n# adds\nnot ok 1 is equal\n# pays\nok 2 is equal\n\n1..2\n# tests 2\n# pass  1\n";
        assert_eq!(ids(log).0, ["adds > is equal failed", "pays > is equal passed"]);
    }

    #[test]
    fn the_word_ok_is_not_tap() {
        assert_eq!(Tap.detect(&Input::log("ok\nok 1 thing\nok  \texample.com/a\t0.1s\n")), Confidence::No);
    }
}
