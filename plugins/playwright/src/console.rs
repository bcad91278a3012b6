//! The list, line, dot and github reporters. The closing summary decides: a cross may be a failure that was expected.

use std::collections::{BTreeMap, HashMap};

use flakehost_plugin::shared::js;
use flakehost_plugin::text::{self, count_before};
use flakehost_plugin::{Attempt, Ending, Input, Outcome, Parsed, Test, TestId, Totals, patterns};

use crate::{SEPARATOR, failure, id, leaf};

patterns! {
    /// `Running 6 tests using 2 workers`
    RUNNING = r"^Running [0-9]+ tests? using [0-9]+ workers?";
    /// `  ✘  3 [desktop] › e2e/cart.spec.js:5:3 › cart › adds (retry #1) (14ms)`, `  1) …`, `    …`
    TEST = r"^ +(?:(✓|✘|ok|x|-) +(?:[0-9]+ )?|([0-9]+)\) )?(?:\[(.*?)\] › )?([^ \[][^›]*\.[a-z]+):[0-9]+:[0-9]+ › (.*)$";
    /// `  2 passed (6.2s)`
    COUNT = r"^  [0-9]+ (failed|flaky|interrupted|skipped|did not run|passed|errors? w[a-z]+ not a part of any test)( \(.*\)|,.*)?$";
}

pub fn detect(log: &str) -> bool {
    text::lines_with(log, " using ").any(|line| line.starts_with("Running ") && RUNNING.is_match(line))
        || text::lines_with(log, SEPARATOR).any(|line| TEST.captures(line).is_some_and(|test| js::is_script(&test[4])))
}

#[derive(Default)]
struct Seen<'a> {
    file: &'a str,
    /// By the number of the retry.
    attempts: BTreeMap<usize, Attempt>,
    /// The heading of the summary under which it is listed.
    verdict: Option<&'a str>,
}

#[derive(Default)]
struct Run<'a> {
    started: bool,
    order: Vec<TestId>,
    tests: HashMap<TestId, Seen<'a>>,
    /// Each printed failure. Its id may go on with the titles of steps.
    failures: Vec<(TestId, &'a str, usize, Attempt)>,
    /// The summary's lines, by heading. The github reporter prints them twice.
    counts: HashMap<&'a str, u64>,
    hit_limit: bool,
}

pub fn parse(input: &Input) -> Parsed {
    let log = js::repair(input.text);
    let mut lines = log.lines().map(str::trim_end).peekable();
    let (mut parsed, mut run) = (Parsed::new(Vec::new(), Ending::Finished), Run::default());
    let (mut heading, mut failing) = (None, None);
    let is_retry = |line: &str| line.starts_with("    Retry #");

    while let Some(line) = lines.next() {
        let mut error = || {
            let inside = |line: &&str| line.is_empty() || (line.starts_with("    ") && !is_retry(line));
            failure(Vec::from_iter(std::iter::from_fn(|| lines.next_if(inside))))
        };
        if let Some(test) = line.contains(SEPARATOR).then(|| TEST.captures(line)).flatten() {
            let group = |at| test.get(at).map_or("", |found| found.as_str());
            let titles = group(5).trim_end_matches(['─', '=', ' ']);
            // On a terminal, the next test's line can follow a result after only a move of the cursor.
            let alone = titles.find("s)  ").map_or(titles, |end| &titles[..end + 2]);
            let titles = if group(1).is_empty() { titles } else { js::without_time(alone) };
            let retried = titles.strip_suffix(')').and_then(|rest| rest.rsplit_once(" (retry #"));
            let (titles, retry) =
                retried.and_then(|(titles, n)| Some((titles, n.parse().ok()?))).unwrap_or((titles, 0));
            let (id, file) = (id(group(3), group(4), titles), group(4));
            match group(1) {
                "" if test.get(2).is_some() => {
                    run.failures.push((id.clone(), file, 0, error()));
                    (failing, heading) = (Some((id, file)), None);
                }
                "" if heading.is_some() => run.test(id, file).verdict = heading,
                "" => {}
                mark => {
                    let failed = if mark == "-" { Outcome::Skipped } else { Outcome::Failed };
                    let outcome = if matches!(mark, "✓" | "ok") { Outcome::Passed } else { failed };
                    let attempt = run.test(id, file).attempts.entry(retry).or_insert(outcome.into());
                    attempt.outcome = attempt.outcome.max(outcome);
                }
            }
        } else if let Some((id, file)) = failing.as_ref().filter(|_| is_retry(line)) {
            let retry = text::count_after(line, "#").try_into().unwrap_or(0);
            run.failures.push((id.clone(), file, retry, error()));
        } else if let Some(label) = line.starts_with("  ").then(|| COUNT.captures(line)?.get(1)).flatten() {
            heading = Some(label.as_str());
            run.counts.insert(
                if label.as_str().starts_with("error") { "error" } else { label.as_str() },
                count_before(line, label.as_str()),
            );
        } else if line.starts_with("Testing stopped early after ") {
            run.hit_limit = true;
        } else if line.starts_with("Running ") && RUNNING.is_match(line) {
            std::mem::take(&mut run).close(&mut parsed);
            (run.started, heading, failing) = (true, None, None);
        }
    }
    run.started |= parsed.totals.is_none();
    run.close(&mut parsed);
    parsed
}

impl<'a> Run<'a> {
    fn test(&mut self, id: TestId, file: &'a str) -> &mut Seen<'a> {
        self.tests.entry(id).or_insert_with_key(|id| {
            self.order.push(id.clone());
            Seen { file, ..Seen::default() }
        })
    }

    fn close(mut self, parsed: &mut Parsed) {
        if !self.started && self.order.is_empty() && self.failures.is_empty() {
            return;
        }
        for (id, file, retry, attempt) in std::mem::take(&mut self.failures) {
            let full = id.as_str();
            let shorter = full.rmatch_indices(SEPARATOR).take(20).map(|(at, _)| &full[..at]);
            let known = [full].into_iter().chain(shorter).find(|id| self.tests.contains_key(*id)).map(TestId::from);
            let attempts = &mut self.test(known.unwrap_or(id), file).attempts;
            if attempt.message.is_some() || !attempts.contains_key(&retry) {
                attempts.insert(retry, attempt);
            }
        }
        let count = |label| self.counts.get(label).copied().unwrap_or(0);
        let mut ending = Ending::CutOff;
        if !self.counts.is_empty() {
            let unrun = count("did not run").saturating_add(count("interrupted"));
            ending = if unrun > 0 || self.hit_limit { Ending::StoppedEarly } else { Ending::Finished };
            let passed = count("passed").saturating_add(count("flaky"));
            *parsed.totals.get_or_insert_default() += Totals::new(passed, count("failed"), count("skipped"));
            // Reaching `--max-failures` is counted as one.
            if count("error") > u64::from(self.hit_limit) {
                parsed.errors.push("Playwright met errors outside the tests".into());
            }
        }
        parsed.ending = parsed.ending.max(ending);
        let all_listed =
            self.tests.values().filter(|seen| seen.verdict == Some("failed")).count() as u64 >= count("failed");
        for id in self.order {
            let Some(seen) = self.tests.remove(&id) else { continue };
            let mut attempts: Vec<Attempt> = seen.attempts.into_values().collect();
            let last = attempts.last().map(|attempt| attempt.outcome);
            let unexplained = attempts.iter().all(|attempt| attempt.message.is_none());
            match seen.verdict {
                Some("failed") if !last.is_some_and(Outcome::is_failure) => {
                    attempts.retain(|attempt| attempt.outcome.is_failure());
                    attempts.extend(attempts.is_empty().then(|| Outcome::Failed.into()));
                }
                Some("flaky") => {
                    attempts.retain(|attempt| attempt.outcome.is_failure());
                    attempts.extend(attempts.is_empty().then(|| Outcome::Failed.into()));
                    attempts.push(Outcome::Passed.into());
                }
                Some("failed") => {}
                None if ending == Ending::CutOff || !all_listed || !unexplained || last == Some(Outcome::Passed) => {}
                // Interrupted, skipped, or expected to fail.
                _ => attempts = vec![Outcome::Skipped.into()],
            }
            let mut test = Test::new(id.clone(), Outcome::Skipped);
            test.named(leaf(&id)).in_file(seen.file).attempts = attempts;
            parsed.tests.push(test);
        }
    }
}
