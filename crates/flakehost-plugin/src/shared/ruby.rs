//! What Minitest and test-unit share: the commands that start them, and the way that options reach them.

use crate::drive::{Command, EnvMode, Invocation, Project};

/// The files in which a project may set SimpleCov's thresholds. A plugin that asks [`has_threshold`] must read them.
pub const COVERAGE_SETTINGS: [&str; 3] = [".simplecov", "test/test_helper.rb", "test/helper.rb"];

crate::patterns! {
    /// `minimum_coverage 90`, but not in a comment
    THRESHOLD = r"(?m)^[^#\n]*\b(?:minimum_coverage|maximum_coverage_drop|refuse_coverage_drop)";
}

/// Whether SimpleCov has a threshold. It checks those only once every test has passed, and has no switch for them.
pub fn has_threshold(project: &Project) -> bool {
    project.texts.values().any(|text| THRESHOLD.is_match(text))
}

/// Whether a word names a task that runs tests.
pub fn is_test_task(word: &str) -> bool {
    word == "test" || word.starts_with("test:")
}

/// Whether a path is named as a file of tests is.
pub fn is_test_file(path: &str) -> bool {
    let file = path.rsplit(['/', '\\']).next().unwrap_or(path);
    file.ends_with("_test.rb") || file.starts_with("test_") && file.ends_with(".rb")
}

/// Whether the command has Rake run a test task.
pub fn is_rake_test(command: &Command) -> bool {
    command.find(&["rake"]).is_some() && command.argv.iter().any(|word| is_test_task(word))
}

/// For a command that has Ruby run a file of tests, the index from which the words reach the test framework.
pub fn after_test_file(command: &Command) -> Option<usize> {
    let at = command.find(&["ruby", "jruby"])?;
    Some(at + 1 + command.argv.iter().skip(at).position(|word| is_test_file(word))?)
}

/// A group that matches any of these names, spelled so that no shell between Rake and Ruby can misread it. A space
/// stands for any control character too, as it does in an id, and one may follow the name.
///
/// ```
/// assert_eq!(flakehost_plugin::shared::ruby::any_of(["a `b`", "c"]), r"(?:a\W\x60b\x60|c)\W*");
/// ```
pub fn any_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let escape = |c: char| match c {
        ' ' => r"\W".into(),
        _ if c.is_alphanumeric() || matches!(c, '_' | '#' | ':') => c.to_string(),
        _ if c.is_ascii() => format!("\\x{:02x}", u32::from(c)),
        _ => c.to_string(),
    };
    let names: Vec<String> = names.into_iter().map(|name| name.chars().map(escape).collect()).collect();
    format!(r"(?:{})\W*", names.join("|"))
}

/// Hands options to the tests of a Rake task.
pub fn add_test_options(invocation: &mut Invocation, options: &[String]) {
    // Rake hands the variable to a shell. Double quotes work in cmd.exe too.
    let quoted = |option: &String| if option.contains('/') { format!("\"{option}\"") } else { option.clone() };
    if !options.is_empty() {
        invocation.env("TESTOPTS", EnvMode::AppendWords, options.iter().map(quoted).collect::<Vec<_>>().join(" "));
    }
}
