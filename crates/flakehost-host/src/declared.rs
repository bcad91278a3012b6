//! Plugins that need no code: the `[[parser]]` and `[[cause]]` tables of `.flake.toml`. Patterns match one line.

use flakehost_plugin::{
    Attempt, Cause, Confidence, Ending, Failure, Hook, Info, Input, Outcome, Parsed, Plugin, Results, Totals, text,
};
use regex::{Captures, Regex};

/// High, since a team's own rule is nearly always right. Only an experiment gives certainty.
const RULE_CONFIDENCE: f64 = 0.9;

/// A harness that prints a line for each result.
#[derive(Debug, Clone)]
pub struct Parser {
    pub name: String,
    /// Patterns with the group `id` and perhaps `message`. Of those that match a line, the first counts.
    pub results: Vec<(Outcome, Regex)>,
    /// The line that ends a whole run. Its groups `passed`, `failed` and `skipped` are the totals.
    pub finished: Option<Regex>,
}

impl Parser {
    fn result<'a>(&self, line: &'a str) -> Option<(&'a str, Attempt)> {
        self.results.iter().find_map(|(outcome, pattern)| {
            let found = captures(pattern, line)?;
            let id = found.name("id").map(|id| id.as_str().trim()).filter(|id| !id.is_empty())?;
            let message = found.name("message").filter(|_| outcome.is_failure());
            Some((id, Attempt::new(*outcome, message.map_or("", |message| message.as_str()))))
        })
    }

    fn summary<'a>(&self, line: &'a str) -> Option<Captures<'a>> {
        captures(self.finished.as_ref()?, line)
    }
}

/// `Regex::captures` allocates even for a line that does not match, and most lines do not.
fn captures<'a>(pattern: &Regex, line: &'a str) -> Option<Captures<'a>> {
    pattern.is_match(line).then(|| pattern.captures(line))?
}

/// A count that a summary leaves out is zero. Without a count of passes, totals would mislead.
fn totals(summary: &Captures) -> Option<Totals> {
    let count = |group| summary.name(group).map_or(Some(0), |digits| digits.as_str().parse().ok());
    summary.name("passed")?;
    Some(Totals::new(count("passed")?, count("failed")?, count("skipped")?))
}

impl Plugin for Parser {
    fn info(&self) -> Info {
        Info::new(&self.name, env!("CARGO_PKG_VERSION")).about("A [[parser]] table").hooks([Hook::Parse])
    }

    fn detect(&self, input: &Input) -> Confidence {
        let lines = || text::lines(input.text).map(|(_, line)| line);
        match input.is_log() {
            true if lines().any(|line| self.result(line).is_some()) => Confidence::Sure,
            is_log => Confidence::maybe_if(is_log && lines().any(|line| self.summary(line).is_some())),
        }
    }

    fn parse(&self, input: &Input) -> Parsed {
        let (mut results, mut ending) = (Results::default(), Ending::CutOff);
        let mut owned: Vec<std::ops::Range<usize>> = Vec::new();
        for (start, line) in text::lines(input.text) {
            // Results are tried first, because a failed test's title may also match `finished`.
            if let Some((id, attempt)) = self.result(line) {
                // Failures are often listed again below the summary; any other result begins another run.
                let recap = attempt.outcome.is_failure() && results.get(id).is_some_and(|test| test.ended_failed());
                ending = if recap { ending } else { Ending::CutOff };
                results.record(id, attempt);
            } else if let Some(summary) = self.summary(line) {
                ending = Ending::Finished;
                totals(&summary).into_iter().for_each(|totals| results.count(totals));
            } else {
                continue;
            }
            let end = input.text.len().min(start + line.len() + 1);
            match owned.last_mut() {
                Some(last) if last.end == start => last.end = end,
                _ => owned.push(start..end),
            }
        }
        match (&self.finished, input.succeeded) {
            (Some(_), _) => {}
            (None, Some(true)) => ending = Ending::Finished,
            (None, _) => {
                results.warn("the [[parser]] has no `finished` pattern, so a whole run looks like a cut-off one")
            }
        }
        let mut parsed = results.finish(ending);
        parsed.owned = owned;
        parsed
    }
}

/// One `[[cause]]` table.
#[derive(Debug, Clone)]
pub struct Rule {
    pub category: String,
    pub pattern: Regex,
    pub hint: String,
}

/// A team's own causes of failed tests and jobs. The first rule that matches a line decides.
#[derive(Debug, Clone)]
pub struct Causes(pub Vec<Rule>);

impl Plugin for Causes {
    fn info(&self) -> Info {
        Info::new("own-causes", env!("CARGO_PKG_VERSION")).about("The [[cause]] tables").hooks([Hook::Classify])
    }

    fn classify(&self, failure: &Failure) -> Option<Cause> {
        self.0.iter().find_map(|rule| {
            let mut lines = failure.text.lines().chain(failure.annotations.iter().flat_map(|note| note.lines()));
            let line = lines.find(|line| rule.pattern.is_match(line))?;
            Some(Cause::new(&rule.category, text::cut(line, text::MESSAGE_LIMIT), RULE_CONFIDENCE).hint(&rule.hint))
        })
    }
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::kit;

    use super::*;

    const LOG: &str = "good a\nbad b: 3 is not 4\nnoise\nend 1 good, 1 bad\nbad b\n";

    fn parser() -> Parser {
        let pattern = |text| Regex::new(text).unwrap();
        Parser {
            name: "own".into(),
            results: vec![
                (Outcome::Failed, pattern(r"^bad (?<id>\w+)(: (?<message>.*))?")),
                (Outcome::Passed, pattern(r"^good (?<id>\w+)")),
            ],
            finished: Some(pattern(r"^end (?<passed>\d+) good(, (?<failed>\d+) bad)?")),
        }
    }

    #[test]
    fn reads_results_totals_and_a_recap_as_one_failure() {
        let parsed = parser().parse(&Input::log(LOG));
        let expected =
            "ending: Finished\ntotals: 1 passed, 1 failed, 0 skipped\n[passed] a\n[failed] b\n    | 3 is not 4";
        assert_eq!(kit::summary(&parsed), expected);
        assert_eq!(parsed.owned, [0..25, 31..LOG.len()]);
        assert_eq!(kit::check_fixture(&parser(), LOG, &kit::Options::default()), []);
        assert_eq!(kit::check_plugin(&parser()), []);
    }

    #[test]
    fn a_second_run_needs_its_own_summary_and_is_no_retry() {
        let parsed = parser().parse(&Input::log(&format!("{LOG}good b\n")));
        assert_eq!(parsed.ending, Ending::CutOff);
        assert_eq!(parsed.tests[1].attempts, [Attempt::new(Outcome::Failed, "3 is not 4")]);
    }

    #[test]
    fn with_no_finished_pattern_only_a_successful_command_is_whole() {
        let (parser, mut input) = (Parser { finished: None, ..parser() }, Input::log("good a\n"));
        assert_eq!(parser.parse(&input).ending, Ending::CutOff);
        input.succeeded = Some(true);
        assert_eq!(parser.parse(&input).ending, Ending::Finished);
    }
}
