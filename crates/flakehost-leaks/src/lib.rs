//! The hooks that carry out [`Want::Leaks`], one for each language, shared by the plugins of its harnesses.

use flakehost_plugin::drive::{Invocation, Request, Unsupported, Want};

/// The module that a plugin must have pytest load, and its source.
pub const PYTEST: (&str, &str) = ("flakehost_leaks_pytest", include_str!("flakehost_leaks_pytest.py"));
/// The module that a plugin must execute once `unittest.suite` is loaded, and its source.
pub const UNITTEST: (&str, &str) = ("flakehost_leaks_unittest", include_str!("flakehost_leaks_unittest.py"));
/// The helper file that [`drive_node`] adds. A harness's own helper calls its `start`, and then `beginTest` for each test.
pub const NODE: &str = "leaks.cjs";

const PYTHON_FILES: [(&str, &str); 2] = [
    ("flakehost_leaks.py", include_str!("flakehost_leaks.py")),
    ("flakehost_holders.py", include_str!("flakehost_holders.py")),
];

/// Answers a request by `drive`, which never sees a want of leaks. If there is one, the Python hook is added to the
/// helper files, and `load` adds [`PYTEST`] or [`UNITTEST`].
pub fn drive_python(
    request: &Request,
    drive: impl FnOnce(&Request) -> Result<Invocation, Unsupported>,
    load: impl FnOnce(&mut Invocation),
) -> Result<Invocation, Unsupported> {
    drive_with(request, drive, &PYTHON_FILES, load)
}

/// As [`drive_python`], for a harness that runs on Node. `load` sees to it that [`NODE`] is called.
pub fn drive_node(
    request: &Request,
    drive: impl FnOnce(&Request) -> Result<Invocation, Unsupported>,
    load: impl FnOnce(&mut Invocation),
) -> Result<Invocation, Unsupported> {
    drive_with(request, drive, &[(NODE, include_str!("leaks.cjs"))], load)
}

fn drive_with(
    request: &Request,
    drive: impl FnOnce(&Request) -> Result<Invocation, Unsupported>,
    files: &[(&str, &str)],
    load: impl FnOnce(&mut Invocation),
) -> Result<Invocation, Unsupported> {
    let Some(Want::Leaks(leaks)) = request.wants.iter().find(|want| matches!(want, Want::Leaks(_))) else {
        return drive(request);
    };
    let mut rest = request.clone();
    rest.wants.retain(|want| !matches!(want, Want::Leaks(_)));
    let mut invocation = drive(&rest)?;
    let mut plan = serde_json::json!(leaks);
    plan["root"] = request.project.dir.as_str().into();
    invocation.files.insert("flakehost_leaks.json".into(), plan.to_string());
    invocation.files.extend(files.iter().map(|&(name, source)| (name.into(), source.into())));
    load(&mut invocation);
    Ok(invocation)
}
