//! Tells which commands are the same: those that differ only in how they report.

use flakehost_plugin::patterns;

use crate::command::{Step, assignment, quote_assignment};
use crate::redact;

patterns! {
    /// `$TESTS`, `${TESTS:-all}`
    VARIABLE = r"\$\{?([A-Za-z_][A-Za-z0-9_]*)";
}

/// A digest of the steps, each given with the reporting flags of the harness that it starts.
pub(super) fn command_key<'a>(steps: impl Iterator<Item = (&'a Step, &'a [String])>) -> String {
    let lines = steps.filter(|(step, _)| !only_reports(step)).map(|(step, flags)| line(step, flags));
    // A digest of a short secret can be guessed, and a new token makes no new command.
    flakehost_core::digest(lines.map(|line| redact::secrets(&line).into_owned()))
}

/// Whether the step only copies output, or sets how the shell reports a failure.
fn only_reports(step: &Step) -> bool {
    match step.own_words() {
        [program, ..] if program == "tee" => step.is_piped,
        [program] if program == "cat" => step.is_piped,
        [program, options @ ..] if program == "set" => crate::command::are_plain_options(options),
        _ => false,
    }
}

fn line(step: &Step, flags: &[String]) -> String {
    let (mut variables, mut words): (Vec<String>, Vec<String>) =
        step.around.settings.iter().cloned().partition(|word| assignment(word).is_some());
    if let Some((program, arguments)) = step.own_words().split_first() {
        words.push(program.strip_prefix("./").unwrap_or(program).into());
        words.extend(without_flags(arguments, flags));
    }
    // `pytest $TESTS` is another command for each value.
    let named = variables.iter().chain(&words).flat_map(|word| VARIABLE.captures_iter(word));
    let values: Vec<String> =
        named.filter_map(|found| Some(format!("{}={}", &found[1], std::env::var(&found[1]).ok()?))).collect();
    variables.sort_by_cached_key(|word| assignment(word).map(|(name, _)| name.to_owned()));
    values.iter().chain(&variables).chain(&words).map(|word| quote_assignment(word)).collect::<Vec<_>>().join(" ")
}

fn without_flags(arguments: &[String], flags: &[String]) -> Vec<String> {
    let is_switch = |word: &str| flags.iter().any(|flag| flag == word);
    let takes_value = |word: &str| flags.iter().any(|flag| flag.strip_suffix('=') == Some(word));
    // `-vv` is `-v -v`, and `-rA` is `-r A`.
    let is_cluster = |word: &str| {
        let letters = word.strip_prefix('-').filter(|letters| !letters.is_empty() && !letters.starts_with('-'));
        letters.is_some_and(|letters| {
            let rest = letters.trim_start_matches(|letter| is_switch(&format!("-{letter}")));
            let mut rest = rest.chars();
            rest.next().is_none_or(|letter| takes_value(&format!("-{letter}")) && rest.next().is_some())
        })
    };
    let (mut kept, mut words) = (Vec::new(), arguments.iter());
    while let Some(word) = words.next() {
        let name = word.split('=').next().unwrap_or(word);
        if takes_value(word) && !is_switch(word) {
            words.next();
        } else if !is_switch(word) && !is_switch(name) && !takes_value(name) && !is_cluster(word) {
            kept.push(word.clone());
        }
    }
    kept.pop_if(|word| word == "--");
    kept
}
