//! The Common Test Report Format: one JSON layout that reporters of many harnesses write.

use flakehost_plugin::shared::{junit, xml};
use flakehost_plugin::{
    Attempt, Confidence, Ending, Format, Hook, Info, Input, Outcome, Parsed, Plugin, Test, patterns, text,
};
use serde::Deserialize;
use serde_json::Value;

patterns! {
    /// `"reportFormat": "CTRF"`
    FORMAT = r#""reportFormat"[ \t\r\n]*:[ \t\r\n]*"CTRF""#;
    /// `"results": {`
    RESULTS = r#""results"[ \t\r\n]*:[ \t\r\n]*\{"#;
    /// `"tests": [`
    TESTS = r#""tests"[ \t\r\n]*:[ \t\r\n]*\["#;
}

/// The most attempts that a bare count of retries stands for.
const RETRY_LIMIT: u64 = 100;

/// The parser.
#[derive(Default)]
pub struct Ctrf;

flakehost_plugin::register!(Ctrf);

impl Plugin for Ctrf {
    fn info(&self) -> Info {
        Info::new("ctrf", env!("CARGO_PKG_VERSION"))
            .about(env!("CARGO_PKG_DESCRIPTION"))
            .hooks([Hook::Parse])
            .markers(["\"reportFormat\""])
    }

    fn detect(&self, input: &Input) -> Confidence {
        if input.format != Format::Json {
            return Confidence::No;
        }
        let head = text::cut(input.text, xml::HEAD_LIMIT);
        // Reports from before version 1 do not name their format.
        let early = || RESULTS.is_match(head) && input.text.contains("\"tool\"") && TESTS.is_match(input.text);
        Confidence::sure_if(FORMAT.is_match(head) || early())
    }

    fn parse(&self, input: &Input) -> Parsed {
        let mut parsed = Parsed::default();
        let results = match serde_json::from_str::<Report>(input.text) {
            Ok(report) => {
                parsed.ending = Ending::Finished;
                report.results
            }
            Err(error) => {
                parsed
                    .warnings
                    .push(format!("the JSON is cut off or malformed ({error}); any test after that point is unknown"));
                Results { summary: Value::Null, tests: salvage(input.text) }
            }
        };
        parsed.tests = results.tests.iter().map(|row| test(row, input.dir.as_deref())).collect();
        parsed.started =
            results.summary["start"].as_f64().filter(|&start| start > 0.0).map(|start| format!("{start:.0}"));
        let failed = results.summary["failed"].as_u64().unwrap_or(0);
        if failed > 0 && !parsed.tests.iter().any(Test::ever_failed) {
            parsed.errors.push(format!("the report counts {failed} failed, but names no failure"));
        }
        parsed
    }
}

#[derive(Deserialize)]
struct Report {
    results: Results,
}

#[derive(Deserialize)]
struct Results {
    #[serde(default)]
    summary: Value,
    tests: Vec<Row>,
}

/// One test. Reporters disagree on the type of nearly every field, so none is demanded.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Row {
    name: Value,
    status: Value,
    raw_status: Value,
    message: Value,
    trace: Value,
    suite: Value,
    file_path: Value,
    browser: Value,
    device: Value,
    flaky: Value,
    retries: Value,
    retry_attempts: Option<Vec<Row>>,
}

/// The tests that are whole in a document that is not.
fn salvage(json: &str) -> Vec<Row> {
    let mut rest = TESTS.find(json).map_or("", |found| &json[found.end()..]);
    std::iter::from_fn(|| {
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter();
        let row = stream.next()?.ok()?;
        rest = rest.get(stream.byte_offset()..)?.trim_start().trim_start_matches(',');
        Some(row)
    })
    .collect()
}

fn word(value: &Value) -> &str {
    value.as_str().unwrap_or("").trim()
}

fn test(row: &Row, dir: Option<&str>) -> Test {
    let file = |dir| {
        let file = text::relative(word(&row.file_path), dir);
        (!file.is_empty() && !file.starts_with('/') && !file.contains(":/")).then_some(file)
    };
    let suites = row.suite.as_array().map_or(std::slice::from_ref(&row.suite), Vec::as_slice);
    let mut parts: Vec<String> = suites.iter().map(word).filter(|suite| !suite.is_empty()).map(Into::into).collect();
    if parts.is_empty() {
        // Only a path that was written relative: the id must not depend on whether the folder is known.
        parts.extend(file(None).filter(|file| !word(&row.name).starts_with(file)));
    }
    let name = Some(word(&row.name)).filter(|name| !name.is_empty()).unwrap_or("(unnamed)");
    parts.push(name.into());
    let mut id = parts.join(" > ");
    let browser = word(&row.browser).split(|c: char| c.is_ascii_digit()).next().unwrap_or("").trim();
    for target in [browser, word(&row.device)].into_iter().filter(|target| !target.is_empty()) {
        id = format!("{id} [{target}]");
    }

    let last = attempt(row);
    let earlier = earlier_attempts(row, last.outcome);
    let mut test = Test::new(id, last);
    test.attempts.splice(..0, earlier);
    test.named(name).file = file(dir);
    test
}

fn attempt(row: &Row) -> Attempt {
    let outcome = match (&*word(&row.status).to_ascii_lowercase(), word(&row.raw_status)) {
        ("passed", _) => return Outcome::Passed.into(),
        ("failed" | "other", "timedOut" | "timeout") => Outcome::TimedOut,
        ("failed", _) => Outcome::Failed,
        ("error" | "broken", _) | ("other", "error" | "broken") => Outcome::Errored,
        _ => return Outcome::Skipped.into(),
    };
    Attempt::new(outcome, &junit::message(word(&row.message), word(&row.trace)))
}

fn earlier_attempts(row: &Row, last: Outcome) -> Vec<Attempt> {
    let retries = row.retries.as_u64().unwrap_or(0).min(RETRY_LIMIT) as usize;
    let mut listed: Vec<Attempt> = row.retry_attempts.iter().flatten().map(attempt).collect();
    // Some reporters list the last attempt among the retries, and some do not.
    let counted_apart = last.is_failure() && listed.len() == retries;
    listed.pop_if(|attempt| attempt.outcome == last && !counted_apart);
    if !listed.is_empty() || last == Outcome::Skipped {
        return listed;
    }
    let failures = match (last, row.flaky.as_bool()) {
        (Outcome::Passed, Some(true)) => retries.max(1),
        (Outcome::Passed, Some(false)) => 0,
        _ => retries,
    };
    vec![Outcome::Failed.into(); failures]
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::kit;

    #[test]
    fn fixtures() {
        insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&super::Ctrf, path)));
    }
}
