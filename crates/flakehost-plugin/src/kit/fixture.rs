//! The checks of a plugin against a sample of its own harness's output, or of a failure that it classifies.

use super::disguise::{clean, disguises};
use super::problem::{Check, Problem, attempt, require};
use super::selection;
use crate::{Cause, Confidence, Failure, Format, Hook, Info, Input, Parsed, Plugin};

/// How [`check_fixture`] works.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// Turns a log as it was saved into what a parser is given. `flakehost plugin check` uses the host's cleaner.
    pub clean: fn(&str) -> String,
    /// About how many bytes of truncated text the plugin is fed. The default cuts a fixture of up to 4 kB at every
    /// character; a longer one is cut at even steps.
    pub budget: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { clean, budget: 16 << 20 }
    }
}

/// Checks a plugin against one fixture, as it was saved.
pub fn check_fixture(plugin: &dyn Plugin, raw: &str, options: &Options) -> Vec<Problem> {
    let text = (options.clean)(raw);
    let (info, input) = (plugin.info(), Input::new(&text));
    let ask = |text: &str| Answers::of(plugin, &info, &input.with_text(text));
    let first = match attempt(|| ask(&text)) {
        Ok(first) => first,
        Err(detail) => return vec![Problem { check: Check::WellFormed, detail }],
    };
    let disguised = |(name, disguised): (&str, String)| {
        // The host cleans logs; a document reaches its parser with the line ends that it has.
        let seen = if input.format == Format::Log { (options.clean)(&disguised) } else { disguised };
        ask(&seen)?.differs_from(&first).map_or(Ok(()), |how| Err(format!("with {name}, {how}")))
    };
    let cut = |(side, part): (&str, &str)| {
        attempt(|| ask(part)).map(drop).map_err(|problem| format!("on the {side} {} bytes, {problem}", part.len()))
    };
    let all_named = first.parsed.tests.iter().all(|test| !test.id.as_str().is_empty());
    let checks = [
        Check::WellFormed.run(|| require(all_named, "a test has an empty id")),
        Check::Detects.run(|| detects(plugin, &info, &input, &first)),
        Check::Repeatable.run(|| require(ask(&text)? == first, "a second call gave another answer")),
        Check::Disguises.run(|| disguises(&text, input.format).into_iter().try_for_each(disguised)),
        Check::Truncation.run(|| truncations(&text, options.budget).try_for_each(cut)),
        Check::Selection
            .run(|| selection::check(plugin, if info.has(Hook::Drive) { &first.parsed.tests } else { &[] })),
    ];
    checks.into_iter().flatten().collect()
}

/// What makes a parser's answer about `text` unusable, if anything: a test with no attempt, or an owned range
/// that is not a part of the text.
pub fn malformed(parsed: &Parsed, text: &str) -> Option<String> {
    let untried = parsed.tests.iter().find(|test| test.attempts.is_empty());
    let test = untried.map(|test| format!("the test `{}` has no attempt", test.id));
    let stray = parsed.owned.iter().find(|&range| text.get(range.clone()).is_none());
    test.or(stray.map(|range| format!("the owned range {range:?} is not a part of the text")))
}

/// What makes a classifier's answer unusable, if anything.
pub fn malformed_cause(cause: &Cause) -> Option<String> {
    let sound = !cause.category.is_empty() && (0.0..=1.0).contains(&cause.confidence);
    (!sound).then(|| "a cause needs a category, and a confidence from 0 to 1".to_owned())
}

/// All that a plugin says about one text.
#[derive(PartialEq)]
pub(super) struct Answers {
    confidence: Confidence,
    parsed: Parsed,
    causes: Vec<Cause>,
}

impl Answers {
    pub(super) fn of(plugin: &dyn Plugin, info: &Info, input: &Input) -> Result<Self, String> {
        let mut answers = Self { confidence: Confidence::No, parsed: Parsed::default(), causes: Vec::new() };
        if info.has(Hook::Parse) {
            (answers.confidence, answers.parsed) = (plugin.detect(input), plugin.parse(input));
        }
        if info.has(Hook::Classify) {
            let failures = [Failure::test(input.text), Failure::job(input.text)];
            answers.causes.extend(failures.iter().filter_map(|failure| plugin.classify(failure)));
        }
        let cause = answers.causes.iter().find_map(malformed_cause);
        cause.or(malformed(&answers.parsed, input.text)).map_or(Ok(answers), Err)
    }

    fn differs_from(&self, clean: &Self) -> Option<String> {
        let tests = |answers: &Self| -> Vec<String> {
            answers.parsed.tests.iter().map(|test| format!("`{}` {}", test.id, test.outcome().as_str())).collect()
        };
        let (these, those) = (tests(self), tests(clean));
        let categories = |answers: &Self| answers.causes.iter().map(|cause| cause.category.clone()).collect::<Vec<_>>();
        if let Some((this, that)) = these.iter().zip(&those).find(|(this, that)| this != that) {
            Some(format!("{that} became {this}"))
        } else if these.len() != those.len() {
            Some(format!("it reads {} tests, not {}", these.len(), those.len()))
        } else if (self.confidence, self.parsed.ending) != (clean.confidence, clean.parsed.ending) {
            Some(format!("it is {:?} of the text, and the ending is {:?}", self.confidence, self.parsed.ending))
        } else {
            (categories(self) != categories(clean)).then(|| "it names another cause".to_owned())
        }
    }
}

fn detects(plugin: &dyn Plugin, info: &Info, input: &Input, answers: &Answers) -> Result<(), String> {
    if !info.has(Hook::Parse) {
        let unlisted = plugin.detect(input) != Confidence::No;
        return require(!unlisted, "it does, but `Info::hooks` lacks `Hook::Parse`, so the host never asks");
    }
    let as_log = || plugin.detect(&Input::log(input.text)) != Confidence::No;
    require(answers.confidence != Confidence::No || !answers.causes.is_empty() || as_log(), "`detect` says no")?;
    let marked = super::others::is_offered(info, input) || !answers.causes.is_empty();
    require(marked, format!("it holds none of the markers {:?}, so the host never asks", info.markers))
}

/// Starts and ends of the text that add up to about `budget` bytes.
fn truncations(text: &str, budget: usize) -> impl Iterator<Item = (&'static str, &str)> {
    let step = text.len().saturating_mul(text.len()).div_ceil(budget.max(1)).max(1);
    let cuts = text.char_indices().step_by(step).map(|(at, _)| text.split_at(at));
    cuts.flat_map(|(start, end)| [("first", start), ("last", end)])
}
