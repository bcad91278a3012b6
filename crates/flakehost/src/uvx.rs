//! Takes away the empty Python environment that `uvx` puts before the project's own.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// When `uvx` has started this program, starts it again without its folder on `PATH`. Otherwise a test command that
/// names `python` would get one with none of the project's packages.
pub fn leave_its_environment() {
    let (Some(_), Some(path), Ok(program)) = (env::var_os("UV"), env::var_os("PATH"), env::current_exe()) else {
        return;
    };
    let Some(home) = program.parent().and_then(|folder| folder.parent()) else { return };
    let is_home =
        |folder: Option<&std::path::Path>| folder.and_then(|it| it.canonicalize().ok()).is_some_and(|it| it == home);
    let is_active =
        ["VIRTUAL_ENV", "CONDA_PREFIX"].iter().any(|name| is_home(env::var_os(name).as_ref().map(AsRef::as_ref)));
    let mut folders = env::split_paths(&path);
    if !is_active
        && home.join("pyvenv.cfg").is_file()
        && folders.next().is_some_and(|first| is_home(first.parent()))
        && let Ok(rest) = env::join_paths(folders)
    {
        // If this fails, the command still runs, and says itself what it lacks.
        _ = Command::new(program).args(env::args_os().skip(1)).env("PATH", rest).exec();
    }
}
