//! A stable id from attributes that each producer fills in its own way.

use std::borrow::Cow;

use flakehost_plugin::shared::junit::Case;
use flakehost_plugin::{patterns, text};

patterns! {
    /// `Chrome Headless 120.0.6099.109 (Linux x86_64).cart`, `chrome.142_0_7444_60.mac.Cart`
    BROWSER_VERSION = r"(?i-u)((?:chrome|chromium|firefox|safari|edge|opera|phantomjs|electron|jsdom|\bie)(?:[ _]?(?:headless|mobile))?)[ ._][0-9]+(?:[._][0-9]+)+(?:[ _]\([a-z0-9 ._]*\))?";
    /// `playbook.yml:31`
    LINE_NUMBER = r"(\.[A-Za-z]+)(?::[0-9]+){1,2}$";
    /// `TestCart-20250102030405`
    TIME_SUFFIX = r"-[0-9]{14}$";
    /// `[1] shop.Cart@6d06d69c`, `<Cart object at 0x7f3a5c2e1d90>`
    ADDRESS = r"(?-u)([A-Z][\w$;]*)@[0-9a-f]{6,8}\b| at 0x[0-9a-fA-F]{8,16}\b";
}

/// The case's id, and its leaf title.
pub fn spell<'c>(case: &'c Case, dir: Option<&str>) -> (String, &'c str) {
    let (class, name) = (case.classname.trim(), case.name.trim());
    let title = without_addresses(name);
    if class.is_empty() {
        let id = join(&suite_name(case.suite_name(), dir), &title);
        return (if id.is_empty() { "(unnamed)".into() } else { id }, name);
    }
    // Mocha's reporters write the full title as the name and the leaf as the class.
    if name.strip_suffix(class).is_some_and(|parents| parents.is_empty() || parents.ends_with(' ')) {
        return (local(&title, dir).into(), class);
    }
    if name.strip_prefix(class).is_some_and(|rest| rest.starts_with(['.', ':', '#'])) {
        return (title.into(), name);
    }
    (join(&class_name(class, dir), &title), name)
}

/// The names of the suites round a case, outermost first, each cut short so that a long one is not copied at length
/// into every id.
pub fn suite_path(case: &Case, dir: Option<&str>) -> String {
    let inner = case.suites.iter().rev().take(8).rev();
    inner.fold(String::new(), |path, suite| join(&path, &suite_name(&suite.name, dir)))
}

/// The case's source file, when it is known relative to the project.
pub fn file(case: &Case, dir: Option<&str>) -> Option<String> {
    if case.file.is_empty() {
        return None;
    }
    let file = text::relative(&LINE_NUMBER.replace(case.file.trim_start_matches("file://"), "$1"), dir);
    (!file.starts_with('/') && !file.contains(":/")).then_some(file)
}

pub fn join(outer: &str, inner: &str) -> String {
    [outer, if outer.is_empty() || inner.is_empty() { "" } else { "::" }, inner].concat()
}

fn suite_name(name: &str, dir: Option<&str>) -> String {
    let name = class_name(text::cut(name.trim(), 300), dir);
    if name.contains("-20") { TIME_SUFFIX.replace(&name, "").into() } else { name.into() }
}

fn class_name<'c>(class: &'c str, dir: Option<&str>) -> Cow<'c, str> {
    let is_special = |byte: u8| byte.is_ascii_digit() | (byte == b'/') | (byte == b'\\') | (byte == b':');
    if !text::has_byte(class, is_special) {
        return class.into();
    }
    let has_version = |w: &[u8]| w[0].is_ascii_digit() && matches!(w[1], b'.' | b'_') && w[2].is_ascii_digit();
    let mut class = local(class, dir);
    if class.as_bytes().windows(3).any(has_version) {
        class = BROWSER_VERSION.replace(&class, "$1").into_owned().into();
    }
    if class.trim_end_matches(|c: char| c.is_ascii_digit()).ends_with(':') {
        class = LINE_NUMBER.replace(&class, "$1").into_owned().into();
    }
    class
}

/// A name that is a file's path, spelled as on any machine. PHP's `App\CartTest` is not one: it has no extension.
fn local<'n>(name: &'n str, dir: Option<&str>) -> Cow<'n, str> {
    let is_path = name.starts_with('/')
        || name.rsplit_once('\\').is_some_and(|(_, leaf)| leaf.contains('.') && !leaf.contains(' '));
    if is_path { text::relative(name, dir).into() } else { name.into() }
}

fn without_addresses(name: &str) -> Cow<'_, str> {
    let suspicious = text::has_byte(name, |byte| (byte == b'@') | (byte == b'<'));
    if suspicious { ADDRESS.replace_all(name, "$1") } else { name.into() }
}
