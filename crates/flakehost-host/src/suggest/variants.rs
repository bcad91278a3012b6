//! The ways to start one command, of which only some may work on a machine.

use std::path::Path;

use anyhow::Result;

use crate::command::assignment;
use crate::registry::Registry;

/// The command in each of those ways, the best first: as it is or with the project's own copy of its program, and then
/// without the launcher or the folder before that program.
pub(super) fn variants(registry: &Registry, dir: &Path, command: &str) -> Result<Vec<String>> {
    let folders: Vec<&String> = registry.entries().iter().flat_map(|entry| &entry.info.program_folders).collect();
    let variables: usize =
        command.split_inclusive(' ').take_while(|word| assignment(word).is_some()).map(str::len).sum();
    let (variables, rest) = command.split_at(variables);

    let suite = super::open(registry, dir, command)?;
    let step = suite.steps_that_must_start().next().filter(|step| step.site.command.argv.join(" ") == rest);
    let launched = step.and_then(|step| Some(step.site.command.argv[*step.programs.get(1)?..].join(" ")));
    let on_path = folders.iter().find_map(|folder| rest.strip_prefix(*folder)?.strip_prefix('/'));

    let mut variants = Vec::new();
    for words in [Some(rest), launched.as_deref(), on_path].into_iter().flatten() {
        let program = words.split(' ').next().unwrap_or(words);
        let own = folders.iter().find(|folder| {
            let found = which::which_in(program, Some(dir.join(folder)), dir).ok().filter(|_| !program.contains('/'));
            found.is_some() && found != which::which(program).ok()
        });
        variants.extend(own.map(|folder| format!("{variables}{folder}/{words}")));
        variants.push(format!("{variables}{words}"));
    }
    Ok(variants)
}
