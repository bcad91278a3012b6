//! `flakehost foo` runs `flakehost-foo`.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context as _, Result, anyhow};
use flakehost_host::nearest;

const PREFIX: &str = "flakehost-";

pub fn run(words: &[OsString], root: &clap::Command) -> Result<ExitCode> {
    let (name, args) = words.split_first().context("name a command. `flakehost --help` lists them")?;
    let name = name.to_string_lossy();
    // With a relative folder or a name that is a path, a typo could run a program from the repository.
    let path = env::var_os("PATH").unwrap_or_default();
    let folders: Vec<PathBuf> = env::split_paths(&path).filter(|folder| folder.is_absolute()).collect();
    let found = which::which_in_global(format!("{PREFIX}{name}"), Some(env::join_paths(&folders)?));
    let program = found.ok().and_then(|mut all| all.next()).filter(|_| !name.contains(['/', '\\']));
    let program = program.ok_or_else(|| unknown(&name, &folders, root))?;
    let mut command = Command::new(&program);
    command.args(args).env("FLAKEHOST", env::current_exe()?);
    hand_over(command).with_context(|| format!("cannot run {}", program.display()))
}

/// Becomes the program, so that its signals and its exit code are its own.
#[cfg(unix)]
fn hand_over(mut command: Command) -> std::io::Result<ExitCode> {
    Err(std::os::unix::process::CommandExt::exec(&mut command))
}

#[cfg(not(unix))]
fn hand_over(mut command: Command) -> std::io::Result<ExitCode> {
    std::process::exit(command.status()?.code().unwrap_or(1))
}

fn unknown(name: &str, folders: &[PathBuf], root: &clap::Command) -> anyhow::Error {
    let files = folders.iter().flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
    let external = files.filter_map(|file| Some(file.path().file_stem()?.to_str()?.strip_prefix(PREFIX)?.to_owned()));
    let own: Vec<String> = root.get_subcommands().map(|command| command.get_name().to_owned()).collect();
    let known: Vec<String> = external.filter(|other| other != name).chain(own).collect();
    let hint = nearest(name, known.iter().map(String::as_str)).map(|near| format!(" Did you mean `{near}`?"));
    anyhow!(
        "there is no command `{name}`, and no `{PREFIX}{name}` on PATH.{} `flakehost --help` lists the commands",
        hint.unwrap_or_default()
    )
}
