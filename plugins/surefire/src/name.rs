//! The ways in which Surefire's versions and providers spell a test, and the one id for all of them.

use flakehost_plugin::patterns;

patterns! {
    /// `adds[1](shop.CartTest)`, or in the list of reruns `shop.CartTest.adds(shop.CartTest)`
    CLASS_LAST = r"^(.+)\(([\w$.]+)\)$";
    /// `shop.CartTest.adds(int)[1]`, or `shop.CartTest`
    CLASS_FIRST = r"^((?:[a-z_]\w*\.)+[A-Z][\w$]*)(?:\.(.+))?$";
    /// The `{int}` of `adds{int}[1]`, as 2.22 spells JUnit 5's parameter types
    BRACED_TYPES = r"^([\w$]+)\{([\w$, \[\]]*)\}";
}

pub fn id(class: &str, method: &str) -> String {
    let method = BRACED_TYPES.replace(method, "$1($2)");
    match method.strip_suffix("()").unwrap_or(&method) {
        method if method.is_empty() || method == class => class.to_owned(),
        method if class.is_empty() => method.to_owned(),
        method => format!("{class}#{method}"),
    }
}

/// The id of a test as the console prints it while `running` is the class that is being reported.
pub fn printed(name: &str, running: &str) -> String {
    let without = |class: &str, name: &str| match name.strip_prefix(class).and_then(|rest| rest.strip_prefix('.')) {
        Some(method) => id(class, method),
        None => id(class, name),
    };
    if let Some(found) = CLASS_LAST.captures(name).filter(|found| found[2].contains('.') || &found[2] == running) {
        return without(&found[2], &found[1]);
    }
    match CLASS_FIRST.captures(name) {
        Some(found) => id(&found[1], found.get(2).map_or("", |method| method.as_str())),
        None => without(running, name),
    }
}

/// The class and the method of an id.
pub fn split(id: &str) -> (&str, &str) {
    id.split_once('#').unwrap_or((id, ""))
}

/// A class without its package.
pub fn simple(class: &str) -> &str {
    class.rsplit('.').next().unwrap_or(class)
}

/// A method without its parameters and row.
pub fn bare(method: &str) -> &str {
    method.split(['(', '[']).next().unwrap_or(method)
}
