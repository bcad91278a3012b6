//! The checks that need no fixture: what a plugin says of itself, and of output that is not its own.

use super::fixture::Answers;
use super::problem::{Check, Problem, require};
use crate::drive::Command;
use crate::{Confidence, Framing, Hook, Info, Input, Plugin, Role};

/// Samples of common output, each after a line `%%% NAME` that names the one plugin that may claim it.
const SAMPLES: &str = include_str!("../../samples/others.txt");

/// Checks a plugin's [`Info`], and that it leaves alone the kit's samples of common harnesses and of plain text.
pub fn check_plugin(plugin: &dyn Plugin) -> Vec<Problem> {
    if let Some(problem) = Check::Info.run(|| describes_itself(&plugin.info())) {
        return vec![problem];
    }
    let info = plugin.info();
    let samples = SAMPLES.split("%%% ").filter_map(|sample| sample.split_once('\n'));
    let foreign = samples.filter(|(owner, _)| *owner != info.name).chain([("empty", "")]);
    let mut problems: Vec<Problem> = foreign.filter_map(|(owner, text)| check_foreign(plugin, owner, text)).collect();
    problems.extend(Check::Foreign.run(|| {
        let sure = |argv: &&[&str]| plugin.recognize(&Command::new(argv.iter().copied())) == Confidence::Sure;
        let claimed = [&[][..], &["true"], &["./check.sh", "--all"]].into_iter().find(sure);
        claimed.map_or(Ok(()), |argv| Err(format!("`recognize` is sure of the command {argv:?}")))
    }));
    problems
}

/// Checks that a plugin survives a clean text that `owner` printed, and is not sure of it. A
/// [fallback](Role::Fallback) may be: it is asked only when no harness has named a failure.
pub fn check_foreign(plugin: &dyn Plugin, owner: &str, text: &str) -> Option<Problem> {
    let (info, input) = (plugin.info(), Input::new(text));
    let problem = Check::Foreign.run(|| {
        Answers::of(plugin, &info, &input)?;
        let asked = info.has(Hook::Parse) && info.role == Role::Harness && is_offered(&info, &input);
        require(!asked || plugin.detect(&input) != Confidence::Sure, "`detect` is sure")
    })?;
    Some(Problem { detail: format!("on {owner} output, {}", problem.detail), ..problem })
}

/// Whether the plugin's markers let the host ask it about this input.
pub(super) fn is_offered(info: &Info, input: &Input) -> bool {
    !input.is_log() || info.markers.is_empty() || info.markers.iter().any(|marker| input.text.contains(marker))
}

/// Whether a plugin may have this name: a lower-case letter, then lower-case letters, digits, `-` and `_`.
pub fn is_valid_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'))
}

fn describes_itself(info: &Info) -> Result<(), String> {
    require(is_valid_name(&info.name), format!("`{}` is not lower-case letters, digits and dashes", info.name))?;
    require(!info.version.is_empty(), "it has no version")?;
    require(!info.hooks.is_empty(), "it lists no hook, so the host never calls it")?;
    if let Some(Framing { failure, summary, start, output, .. }) = &info.framing {
        for line in [failure, summary].into_iter().chain(start).chain(output) {
            let pattern = regex::Regex::new(line).map_err(|error| format!("its framing is not valid: {error}"))?;
            require(!pattern.is_match(""), format!("`{line}` in its framing matches every line"))?;
        }
    }
    require(info.markers.iter().all(|marker| !marker.is_empty()), "one of its markers is empty")
}
