//! Gives the worktree a target folder of its own.
//!
//! Cargo names a package's artifacts by its place within the workspace, and trusts them while they are newer than the
//! sources. In a shared folder, the checkout and the worktree would each take the other's binaries for their own.

use flakehost_plugin::drive::{EnvEdit, EnvMode, Unsupported};
use flakehost_plugin::patterns;
use flakehost_plugin::relocate::{Answer, Question, Reuse};

use crate::named;

pub const TARGET_DIR: &str = "CARGO_TARGET_DIR";
const BUILD_DIR: &str = "CARGO_BUILD_BUILD_DIR";

patterns! {
    /// `--target-dir /var/cache/target`, `CARGO_TARGET_DIR=../target`
    OWN_TARGET = r#"(?:--target-dir[= ]+|CARGO_TARGET_DIR=)['"]?([^\s'"]+)"#;
}

pub fn relocate(question: &Question, answer: &mut Answer) -> Result<(), Unsupported> {
    let roots = || named(&question.tracked, &["Cargo.toml"]).map(|path| path.trim_end_matches("Cargo.toml"));
    let dir = format!("{}/", question.project.dir.replace('\\', "/"));
    let checkout = question.checkout.replace('\\', "/");
    let is_above = |root: &&str| dir.starts_with(&format!("{checkout}/{root}"));
    let shortest = |root: &&str| root.len();
    let Some(root) = roots().filter(is_above).min_by_key(shortest).or_else(|| roots().min_by_key(shortest)) else {
        return Ok(());
    };
    let is_outside = |path: &&str| {
        path.starts_with(['/', '~', '$', '.']) && !path.starts_with("./") && !path.starts_with(&format!("{checkout}/"))
    };
    let scripts = question.setup.iter().chain([&question.command]);
    let mut given = scripts.flat_map(|script| OWN_TARGET.captures_iter(script)).map(|found| found.extract::<1>().1[0]);
    if let Some(shared) = given.find(is_outside) {
        return Err(Unsupported::new(format!(
            "it would build in {shared}, where the checkout's binaries are. Take that folder out of the command, and \
             export it as {TARGET_DIR} instead"
        )));
    }
    let mut target = Reuse::in_place(&format!("{root}target"));
    if let Some(shared) = question.project.variables.get(TARGET_DIR).filter(|path| !path.is_empty()) {
        target.from = std::path::Path::new(&question.project.dir).join(shared).to_string_lossy().into_owned();
    }
    (target.is_cache, target.without) = (true, vec!["incremental".into(), "doc".into()]);
    let own = format!("{}/{}", question.worktree, target.to);
    answer.env.extend([TARGET_DIR, BUILD_DIR].map(|name| EnvEdit::new(name, EnvMode::Set, &own)));
    answer.copies.push(target);
    Ok(())
}
