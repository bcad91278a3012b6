//! Loads Python modules into a pytest run without installing them.
//!
//! The scratch folder goes on `PYTHONPATH`, with metadata that declares each module as a pytest entry point. That is
//! one variable, so a Makefile, tox or container that drops it gets a plain run, never a broken one.

use flakehost_plugin::drive::{Command, EnvMode, Invocation, Request};

use crate::{args, project};

pub(crate) const NO_AUTOLOAD: &str = "PYTEST_DISABLE_PLUGIN_AUTOLOAD";
const NO_AUTOLOAD_FLAG: &str = "--disable-plugin-autoload";
const ENTRY_POINTS: &str = "flakehost-0.dist-info/entry_points.txt";
const METADATA: &str = "flakehost-0.dist-info/METADATA";

/// Any Python can read this, and one that is too old for the helpers gets a plain run.
const GUARD: &str =
    "import sys, pytest\nif sys.version_info >= (3, 7) and pytest.__version__[:2] not in ('2.', '3.', '4.', '5.'):\n";

/// Makes pytest load `source` as the plugin `module`, beside any that `invocation` loads already.
///
/// The scratch folder leaves `sys.path` when collection starts. A module finds its own files through `__file__`, and
/// should do nothing unless `flakehost_pytest.is_ours(config)` holds in its `pytest_configure`.
pub fn load(invocation: &mut Invocation, request: &Request, module: &str, source: &str) {
    if !invocation.files.contains_key(METADATA) {
        invocation.files.insert(METADATA.into(), "Metadata-Version: 2.1\nName: flakehost\nVersion: 0\n".into());
        invocation.env("PYTHONPATH", EnvMode::PrependPath, &request.scratch);
    }
    let entry_points = invocation.files.entry(ENTRY_POINTS.into()).or_insert_with(|| "[pytest11]\n".into());
    entry_points.push_str(&format!("{module} = {module}_entry\n"));
    invocation.files.insert(format!("{module}_entry.py"), format!("{GUARD}    from {module} import *\n"));
    invocation.files.insert(format!("{module}.py"), source.into());
    let ignores_entry_points = request.project.variables.get(NO_AUTOLOAD).is_some_and(|value| !value.is_empty())
        || invocation.argv.iter().any(|word| word == NO_AUTOLOAD_FLAG)
        || project::adds_option(&request.project, NO_AUTOLOAD_FLAG);
    if ignores_entry_points {
        require(invocation, request, module);
    }
}

/// Names a module on pytest's command line, where that can be found, so that pytest loads it or fails.
pub(crate) fn require(invocation: &mut Invocation, request: &Request, module: &str) {
    let argv = &mut invocation.argv;
    let start = args::start(&Command::new(&*argv)).filter(|_| !request.command.sealed);
    if let Some(start) = start.filter(|_| !argv.iter().any(|word| word == module)) {
        let end = argv[start..].iter().position(|word| word == "--").map_or(argv.len(), |at| start + at);
        argv.splice(end..end, ["-p".into(), module.into()]);
    }
}
