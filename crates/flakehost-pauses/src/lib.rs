//! The hooks that carry out [`Want::Pauses`], one for each language, shared by the plugins of its harnesses.

use flakehost_plugin::drive::{EnvMode, Invocation, Request, Unsupported, Want};
use flakehost_plugin::pause::SCATTER_MICROS;
use flakehost_plugin::shared::js;

/// The name under which a plugin must load [`PYTHON`].
pub const PYTHON_MODULE: &str = "flakehost_pauses";
/// Imported, it is a pytest plugin. Executed once `unittest.case` is loaded, it watches unittest.
pub const PYTHON: &str = include_str!("flakehost_pauses.py");

/// Answers a request by `drive`, which never sees a want of pauses. If there is one, its plan is added to the helper
/// files, and `load` adds the hook.
pub fn drive_with(
    request: &Request,
    drive: impl FnOnce(&Request) -> Result<Invocation, Unsupported>,
    load: impl FnOnce(&mut Invocation) -> Result<(), Unsupported>,
) -> Result<Invocation, Unsupported> {
    let Some(Want::Pauses(pauses)) = request.wants.iter().find(|want| matches!(want, Want::Pauses(_))) else {
        return drive(request);
    };
    let mut rest = request.clone();
    rest.wants.retain(|want| !matches!(want, Want::Pauses(_)));
    let mut invocation = drive(&rest)?;
    let plan = serde_json::json!({
        "trace": pauses.trace,
        "at": pauses.at,
        "scatter": pauses.scatter,
        "scatter_micros": SCATTER_MICROS,
        "root": request.project.dir,
        "log": !request.for_people,
    });
    invocation.files.insert("flakehost_pauses.json".into(), plan.to_string());
    load(&mut invocation)?;
    Ok(invocation)
}

/// As [`drive_with`], for a harness that runs on Node.
pub fn drive_node(
    request: &Request,
    drive: impl FnOnce(&Request) -> Result<Invocation, Unsupported>,
) -> Result<Invocation, Unsupported> {
    drive_with(request, drive, |invocation| {
        invocation.files.insert("pauses.cjs".into(), include_str!("pauses.cjs").into());
        let option = format!("--require {}", js::quote(&request.scratch_path("pauses.cjs")));
        invocation.env("NODE_OPTIONS", EnvMode::AppendWords, option);
        Ok(())
    })
}
