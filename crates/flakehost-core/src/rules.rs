//! A team's standing rules: the tests that are quarantined, and those that are never excused.

use foldhash::HashMap;
use jiff::civil::Date;

pub use crate::compat::Standing;
use crate::{Signature, package, redact};

/// A test whose known failures do not fail the gate.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Quarantine {
    /// A test's id, in which only `*` is special.
    pub test: String,
    pub reason: String,
    pub owner: Option<String>,
    /// The last day on which the entry holds.
    pub expires: Option<Date>,
    /// The failures that are excused. With none listed, any is.
    pub signatures: Vec<Signature>,
    /// The suite in which it holds: a named one or, if empty, the one that has no name. With none, it holds in all.
    pub suite: Option<String>,
}

impl Quarantine {
    pub fn is_expired(&self, today: Date) -> bool {
        self.expires.is_some_and(|last_day| last_day < today)
    }

    /// Whether the entry is for just this test, or is spelled so.
    pub fn is_for(&self, test: &str) -> bool {
        self.test == test || self.test == literal(test) || is_masked_as(&self.test, test)
    }

    /// Whether it holds in a named suite, or in the one that has no name.
    pub fn holds_in(&self, suite: Option<&str>) -> bool {
        self.suite.as_deref().is_none_or(|own| own == suite.unwrap_or_default())
    }

    /// The id of the one test that it can name, when it has no wildcard.
    pub fn only_test(&self) -> Option<String> {
        Some(self.test.replace(r"\*", "*"))
            .filter(|id| literal(id) == self.test)
            .map(|id| redact::name(&id).into_owned())
    }

    fn knows(&self, signature: &Signature) -> bool {
        self.signatures.is_empty() || self.signatures.iter().any(|known| known.matches(signature))
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Rules {
    pub quarantine: Vec<Quarantine>,
    /// Patterns of ids, in which only `*` is special.
    pub never_flaky: Vec<String>,
}

/// What the rules say about one failure.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RuleMatch<'a> {
    /// It is never excused, whatever else is known.
    NeverFlaky,
    Excused(&'a Quarantine),
    /// The test is quarantined for other failures than this.
    NewSignature(&'a Quarantine),
    Expired(&'a Quarantine),
    /// No rule names the test.
    Ordinary,
}

impl Rules {
    /// The rules that hold in a named suite, or in the project's only suite.
    pub fn in_suite(mut self, suite: Option<&str>) -> Self {
        self.quarantine.retain(|entry| entry.holds_in(suite));
        self
    }

    /// These rules, the default branch's, with a change's own. A change can only make them stricter: it adds to
    /// `never_flaky`, and cannot quarantine its own failures.
    pub fn tightened_by(mut self, change: Self) -> Self {
        self.never_flaky.extend(change.never_flaky);
        self
    }

    pub fn is_never_flaky(&self, test: &str) -> bool {
        self.never_flaky.iter().any(|pattern| matches(pattern, test))
    }

    /// Keeps each test under `never_flaky` that was there by an earlier id. A forged rename can only forbid more.
    pub fn follow_renames(&mut self, history: &crate::History) {
        let renamed = history.tests().filter_map(|(old, info)| Some((old, history.test(info.renamed_to?).0)));
        let kept = renamed.filter(|(old, _)| self.is_never_flaky(old.as_str())).map(|(_, new)| literal(new.as_str()));
        let kept: Vec<String> = kept.collect();
        self.never_flaky.extend(kept);
    }

    /// The quarantine entries that name a test, expired or not.
    pub fn entries_for<'a>(&'a self, test: &str) -> impl Iterator<Item = &'a Quarantine> {
        self.quarantine.iter().filter(move |entry| matches(&entry.test, test))
    }

    pub fn standing(&self, test: &str, signature: &Signature, today: Date) -> RuleMatch<'_> {
        if self.is_never_flaky(test) {
            return RuleMatch::NeverFlaky;
        }
        let current = || self.entries_for(test).filter(|entry| !entry.is_expired(today));
        (current().find(|entry| entry.knows(signature)).map(RuleMatch::Excused))
            .or_else(|| current().next().map(RuleMatch::NewSignature))
            .or_else(|| self.entries_for(test).next().map(RuleMatch::Expired))
            .unwrap_or(RuleMatch::Ordinary)
    }
}

/// Finds a test's quarantine entries without trying each of them.
pub struct Index {
    rules: Rules,
    /// The positions of the entries for one test, and of those with a wildcard.
    by_id: HashMap<String, Vec<usize>>,
    patterns: Vec<usize>,
}

impl Index {
    pub fn new(rules: Rules) -> Self {
        let (mut by_id, mut patterns) = (HashMap::<String, Vec<usize>>::default(), Vec::new());
        for (at, entry) in rules.quarantine.iter().enumerate() {
            entry.only_test().map_or(&mut patterns, |id| by_id.entry(id).or_default()).push(at);
        }
        Self { rules, by_id, patterns }
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// The entries that name a test and hold in a suite, expired or not, in their order.
    pub fn entries_for(&self, test: &str, suite: Option<&str>) -> impl Iterator<Item = &Quarantine> {
        let entries = &self.rules.quarantine;
        let exact = package::spellings(test).filter_map(|id| self.by_id.get(&*id));
        let fitting = self.patterns.iter().filter(|&&at| matches(&entries[at].test, test));
        let mut positions: Vec<usize> = exact.flatten().chain(fitting).copied().collect();
        positions.sort_unstable();
        positions.into_iter().map(|at| &entries[at]).filter(move |entry| entry.holds_in(suite))
    }
}

/// The pattern that only this id fits.
pub fn literal(id: &str) -> String {
    id.replace('*', r"\*")
}

/// Whether `id` fits a pattern in which `*` stands for any text, and `\*` for a star. Ids are full of the other
/// characters that globs reserve.
///
/// A pattern that spells out a secret fits the ids in which that secret is masked. One that names no package fits the
/// tests of every package.
pub fn matches(pattern: &str, id: &str) -> bool {
    package::spellings(id).any(|id| {
        fits(pattern, &id)
            || is_masked_as(pattern, &id)
            || (redact::is_masked(&id) && fits(&redact::name(pattern), &id))
    })
}

/// What a pattern must become for the ids that began with `old`, and now begin with `new`, if a star took in a part of
/// that: `tests/billing/*` for a file that has left the folder.
pub fn after_move(pattern: &str, old: &str, new: &str) -> Vec<String> {
    let ends = pattern.find('*').map_or(0..0, |star| star + 1..pattern.len() + 1);
    let splits = ends.filter_map(|end| pattern.split_at_checked(end));
    let lost = splits.filter(|(start, _)| fits(start, old) && !fits(start, new));
    lost.map(|(start, rest)| format!("{}{}{rest}", literal(new), if start.ends_with('*') { "*" } else { "" })).collect()
}

/// Whether `id` is the masked form of the one id that the pattern spells.
fn is_masked_as(pattern: &str, id: &str) -> bool {
    redact::is_masked(id) && redact::name(&pattern.replace(r"\*", "*")) == id
}

fn fits(pattern: &str, id: &str) -> bool {
    if pattern.contains(r"\*") {
        // No id holds a control character.
        return fits(&pattern.replace(r"\*", "\0"), &id.replace('*', "\0"));
    }
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == id };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = id.strip_prefix(head).and_then(|id| id.strip_suffix(tail));
    between.and_then(|id| middle.split('*').try_fold(id, |id, part| Some(id.split_once(part)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn only_the_star_is_special() {
        assert!(matches("t/*::test_a[1]", "t/b/c.py::test_a[1]") && matches("*a*b*", "xaybz") && matches("*", ""));
        assert!(!matches("test_a[1]", "test_a1") && !matches("test_a", "test_ab") && !matches("ab*ba", "aba"));
        assert!(["2*3", r"a\*", "**"].iter().all(|id| matches(&literal(id), id)) && matches(r"2\**", "2*3*4"));
        assert!(!matches(&literal("2*3"), "2+3"));
    }

    #[test]
    fn a_pattern_follows_a_file_that_its_star_took_in() {
        let after = |pattern| after_move(pattern, "t/bill/pay.py", "t/cash/pay.py");
        assert_eq!(after("t/bill/*::refund"), ["t/cash/pay.py*::refund"]);
        assert_eq!(after("*/bill/p*.py::a"), ["t/cash/pay.py*.py::a", "t/cash/pay.py::a"]);
        assert!(["t/*", "*refund", "t/ship/*", "t/bill/pay.py::a"].map(after).iter().all(Vec::is_empty));
    }

    #[test]
    fn a_pattern_with_a_secret_fits_only_the_id_with_that_secret() {
        let [own, other] = ["a*b", "ab"].map(|password| redact::name(&format!("t[x://u:{password}@h]")).into_owned());
        assert!(matches(&literal("t[x://u:a*b@h]"), &own) && !matches(&literal("t[x://u:a*b@h]"), &other));
        assert!(matches("*[x://u:ab@h]", &other) && !matches("*[x://u:ab@h]", &own));
    }

    #[test]
    fn an_entry_excuses_its_own_signatures_until_it_expires() {
        let (known, other) = (Signature::stored("timeout"), Signature::stored("NameError"));
        let (last_day, signatures) = (date(2027, 2, 1), vec![known.clone()]);
        let entry = Quarantine { test: "t".into(), expires: Some(last_day), signatures, ..Quarantine::default() };
        let mut rules = Rules { quarantine: vec![entry.clone()], never_flaky: vec![] };
        assert_eq!(rules.standing("t", &known, last_day), RuleMatch::Excused(&entry));
        assert_eq!(rules.standing("t", &other, last_day), RuleMatch::NewSignature(&entry));
        assert_eq!(rules.standing("t", &known, date(2027, 2, 2)), RuleMatch::Expired(&entry));
        assert_eq!(rules.standing("u", &known, last_day), RuleMatch::Ordinary);
        rules.never_flaky.push("*".into());
        assert_eq!(rules.standing("t", &known, last_day), RuleMatch::NeverFlaky);
    }
}
