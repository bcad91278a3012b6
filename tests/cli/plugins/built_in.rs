//! What every built-in plugin must do. A new folder in plugins/ is held to all of it, with no change here.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use flakehost as _;
use flakehost_host::log;
use flakehost_plugin::kit::{self, Options};
use flakehost_plugin::{Failure, Format, Hook, Input, Plugin, Registration, Role};

use super::fixtures::{self, Fixture};

/// Parsers that read nothing until they are configured: a name, its settings, and a log that it then reads.
const NEED_SETTINGS: &[(&str, &str, &str)] = &[(
    "step-marker",
    r#"{"marker": "Step:"}"#,
    "[1/2] Step: log in\n[2/2] Step: browse\n[1/2] Step: log in (3.2s)\n[1/2] Step: pay\n[1/2] TimeoutError: no #pay\n",
)];

fn built_ins() -> Vec<Box<dyn Plugin>> {
    let mut plugins: Vec<_> = Registration::all().collect();
    plugins.sort_by_key(|plugin| plugin.info().name);
    for plugin in &mut plugins {
        if let Some((_, settings, _)) = NEED_SETTINGS.iter().find(|(name, ..)| *name == plugin.info().name) {
            plugin.configure(&serde_json::from_str(settings).unwrap()).unwrap();
        }
    }
    plugins
}

fn samples() -> Vec<Fixture> {
    let sample = |&(name, _, log): &(&str, _, &str)| Fixture {
        owner: name.into(),
        label: format!("the sample for {name}"),
        raw: log.into(),
        path: file!().into(),
    };
    fixtures::all().into_iter().chain(NEED_SETTINGS.iter().map(sample)).collect()
}

fn owner<'a>(plugins: &'a [Box<dyn Plugin>], fixture: &Fixture) -> Option<&'a dyn Plugin> {
    plugins.iter().map(Box::as_ref).find(|plugin| plugin.info().name == fixture.owner)
}

/// What a parser is given for this text.
fn clean(raw: &str) -> String {
    if Format::of(raw) == Format::Log { log::clean(raw.to_owned()).text } else { raw.to_owned() }
}

#[track_caller]
fn assert_none(problems: &[String]) {
    assert!(problems.is_empty(), "{} problems:\n{}", problems.len(), problems.join("\n"));
}

#[test]
fn the_built_ins_are_the_folders_in_plugins() {
    let names: Vec<String> = built_ins().iter().map(|plugin| plugin.info().name).collect();
    assert_eq!(names, fixtures::folders());
}

#[test]
fn each_conforms_on_its_own_fixtures() {
    let (fixtures, mut problems) = (samples(), Vec::new());
    let mut options = Options::default();
    (options.clean, options.budget) = (clean, 100_000);
    for plugin in built_ins() {
        let info = plugin.info();
        problems.extend(kit::check_plugin(&*plugin).iter().map(|problem| format!("{}: {problem}", info.name)));
        let own: Vec<&Fixture> = fixtures.iter().filter(|fixture| fixture.owner == info.name).collect();
        if own.is_empty() && info.has(Hook::Parse) {
            problems.push(format!("{}: it has no fixture", info.name));
        }
        for fixture in own {
            let found = kit::check_fixture(&*plugin, &fixture.raw, &options);
            problems.extend(found.iter().map(|problem| format!("{}: {problem}", fixture.label)));
        }
    }
    assert_none(&problems);
}

/// A harness that encloses another says so by its higher priority. Then it alone reads a document; in a log, the inner
/// harness may claim only what the outer one owns, or what it can itself read.
fn encloses(outer: &dyn Plugin, inner: &dyn Plugin, input: &Input) -> bool {
    let is_inside = || {
        let read = inner.parse(input);
        !input.is_log() || !outer.parse(input).owned.is_empty() || !read.tests.is_empty() || read.totals.is_some()
    };
    outer.info().priority > inner.info().priority && is_inside()
}

#[test]
fn none_is_sure_of_another_harnesses_output() {
    let (plugins, mut problems) = (built_ins(), Vec::new());
    for fixture in fixtures::all() {
        let is_harness = |owner: &&dyn Plugin| owner.info().has(Hook::Parse) && owner.info().role == Role::Harness;
        let Some(owner) = owner(&plugins, &fixture).filter(is_harness) else { continue };
        let text = clean(&fixture.raw);
        // The plugin of a shared format has fixtures that other harnesses wrote, each named for its writer.
        let wrote =
            |name: &str| name == fixture.owner || fixture.label.starts_with(&format!("{}/{name}", fixture.owner));
        for plugin in plugins.iter().filter(|plugin| !wrote(&plugin.info().name)) {
            let info = plugin.info();
            let asked = info.has(Hook::Parse)
                && (Format::of(&text) != Format::Log
                    || info.markers.is_empty()
                    || info.markers.iter().any(|m| text.contains(m)));
            let problem = asked.then(|| kit::check_foreign(&**plugin, &fixture.label, &text)).flatten();
            let problem = problem.filter(|_| !encloses(owner, &**plugin, &Input::new(&text)));
            problems.extend(problem.map(|problem| format!("{}: {problem}", info.name)));
        }
    }
    assert_none(&problems);
}

/// A few of the accidents that befall a log: cuts, lost and repeated lines, wide characters and absurd numbers.
fn mangle(text: &str, random: &mut fastrand::Rng) -> String {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    for _ in 0..random.usize(1..=12) {
        let Some(at) = random.choice(0..lines.len()) else { break };
        let column = lines[at].floor_char_boundary(random.usize(..=lines[at].len()));
        match random.u8(..10) {
            0 => drop(lines.remove(at)),
            1 => lines.insert(random.usize(..lines.len()), lines[at].clone()),
            2 => lines[at].truncate(column),
            3 => drop(lines[at].drain(..column)),
            4 => lines[at].insert(column, ['é', '✓', '\u{fffd}', '\0', '\u{a0}', '٣'][random.usize(..6)]),
            5 => lines[at] = lines[at].replace(' ', "\u{2003}"),
            6 => lines[at] = lines[at].replace(|c: char| c.is_ascii_digit(), "18446744073709551615"),
            7 => lines[at] = lines[at].replace(|c: char| c.is_ascii_digit(), "0"),
            8 => lines[at] = lines[at].replace(|c: char| c.is_ascii_digit(), "٣"),
            _ if random.bool() => lines.truncate(at + 1),
            _ => drop(lines.drain(..at)),
        }
    }
    lines.join("\n")
}

/// Puts a text through every hook that reads one, and says what went wrong.
fn survives(plugin: &dyn Plugin, text: &str) -> Result<(), String> {
    let run = || {
        let mut inputs = vec![Input::new(text)];
        inputs.extend((!inputs[0].is_log()).then(|| Input::log(text)));
        let causes = [Failure::test(text), Failure::job(text)].map(|failure| plugin.classify(&failure));
        let read = |input: &Input| {
            plugin.detect(input);
            kit::malformed(&plugin.parse(input), text)
        };
        inputs.iter().find_map(read).or(causes.iter().flatten().find_map(kit::malformed_cause))
    };
    catch_unwind(AssertUnwindSafe(run)).map_err(|_| "it panics")?.map_or(Ok(()), Err)
}

#[test]
fn none_panics_on_mangled_output() {
    let rounds = std::env::var("MANGLE_ROUNDS").map_or(12, |rounds| rounds.parse().unwrap());
    let (plugins, fixtures, mut problems) = (built_ins(), samples(), Vec::new());
    for fixture in &fixtures {
        let text = clean(&fixture.raw);
        let readers = |seed: usize| owner(&plugins, fixture).into_iter().chain([&*plugins[seed % plugins.len()]]);
        // Each text goes to its own plugin and to one other, by turns, so that every plugin meets every kind of text.
        let failure = (0..rounds).find_map(|round| {
            let seed = text.len() + round;
            let mangled = mangle(&text, &mut fastrand::Rng::with_seed(seed as u64));
            readers(seed).find_map(|plugin| {
                let problem = survives(plugin, &mangled).err()?;
                Some(format!("{}: {problem} on {} mangled with seed {seed}", plugin.info().name, fixture.label))
            })
        });
        problems.extend(failure);
    }
    assert_none(&problems);
}

#[test]
fn no_classifier_panics_on_the_mangled_message_of_any_fixtures_failure() {
    let (plugins, mut random, mut messages) = (built_ins(), fastrand::Rng::with_seed(1), BTreeSet::new());
    for fixture in samples() {
        let parsed = owner(&plugins, &fixture).map(|owner| owner.parse(&Input::new(&clean(&fixture.raw))));
        messages.extend(
            parsed.iter().flat_map(|parsed| &parsed.tests).filter_map(|test| test.message().map(str::to_owned)),
        );
    }
    assert!(!messages.is_empty());
    for message in messages.iter().flat_map(|message| [message; 4]) {
        let mangled = mangle(message, &mut random);
        for plugin in plugins.iter().filter(|plugin| plugin.info().has(Hook::Classify)) {
            assert_eq!(survives(&**plugin, &mangled), Ok(()), "{} on {mangled:?}", plugin.info().name);
        }
    }
}
