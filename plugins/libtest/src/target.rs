//! The target that a test binary was built from, which is a test's group: `lib shop`, `test till`, `doc shop`.

flakehost_plugin::patterns! {
    /// `Running unittests src/lib.rs (target/debug/deps/shop-8348ca7a80742723)`
    RUNNING = r"^Running (unittests )?(.+) \(.*[/\\](deps|examples)[/\\](.+)-[0-9a-f]{16}(?:\.\w+)?\)$";
}

/// The group that one of cargo's headings announces, when the heading tells the kind of target.
pub fn group(heading: &str) -> Option<String> {
    if let Some(name) = heading.strip_prefix("Doc-tests ") {
        return Some(format!("doc {name}"));
    }
    let found = RUNNING.captures(heading)?;
    let source = found[2].replace('\\', "/");
    let kind = match found.get(1) {
        _ if &found[3] == "examples" => "example",
        None if source.starts_with("benches/") => "bench",
        None => "test",
        Some(_) if source.ends_with("main.rs") || source.starts_with("src/bin/") => "bin",
        Some(_) if source.ends_with("lib.rs") => "lib",
        Some(_) => return None,
    };
    Some(format!("{kind} {}", &found[4]))
}

/// Cargo's flag for a group. `--lib` and `--doc` cover each of the command's packages: naming one with `-p` would
/// change the features that it is built with.
pub fn flag(group: &str) -> Option<String> {
    match group.split_once(' ')? {
        (kind @ ("lib" | "doc"), _) => Some(format!("--{kind}")),
        // A binary's file has an underscore where its target may have a dash. Cargo takes a glob.
        (kind @ ("bin" | "test" | "bench" | "example"), name) => {
            Some(format!("--{kind}={}", name.replace('_', "[-_]")))
        }
        _ => None,
    }
}
