//! The XML of xUnit.net, versions 1 to 3.

use flakehost_plugin::shared::junit;
use flakehost_plugin::shared::xml::{self, Content, Element, Node, Walk};
use flakehost_plugin::{Attempt, Input, Outcome, Parsed, Test, text};

pub fn detect(input: &Input) -> bool {
    // Maven descriptors and Windows manifests have such roots too, but count nothing.
    let counts =
        |element: Element| element.name == "assembly" && (element.has("total") || element.has("test-framework"));
    xml::root(input).is_some_and(|root| matches!(root.name, "assemblies" | "assembly"))
        && Walk::new(input.text).filter_map(Node::opened).take(2).any(counts)
}

pub fn parse(input: &Input) -> Parsed {
    let mut walk = Walk::new(input.text);
    let mut parsed = Parsed::default();
    let mut decode: Decode = str::to_owned;
    while let Some(element) = walk.find_map(Node::opened) {
        match element.name {
            "assembly" => {
                let escapes = element.value("test-framework").starts_with("xUnit.net");
                decode = if escapes { unescape } else { str::to_owned };
                parsed.started = parsed.started.or_else(|| started(element));
            }
            "test" => parsed.tests.push(test(element, walk.content(), decode)),
            "error" => {
                let (kind, why) = (element.value("type"), message(walk.content(), decode));
                parsed.errors.push(format!("{} failed outside any test: {why}", text::cut(&kind, 200)));
            }
            _ => {}
        }
    }
    walk.finish(parsed)
}

/// Turns a name or message as written into what the console showed.
type Decode = fn(&str) -> String;

fn started(assembly: Element) -> Option<String> {
    let joined = || Some(format!("{}T{}", assembly.get("run-date")?, assembly.get("run-time")?));
    assembly.get("start-rtf").map(Into::into).or_else(joined)
}

fn test(element: Element, content: Content, decode: Decode) -> Test {
    let attempt = match &*element.value("result") {
        "Pass" => Outcome::Passed.into(),
        "Fail" => Attempt::new(Outcome::Failed, &message(content, decode)),
        _ => Outcome::Skipped.into(),
    };
    let (class, name) = (element.value("type"), decode(&element.value("name")));
    let leaf = name.strip_prefix(&*class).and_then(|leaf| leaf.strip_prefix('.')).unwrap_or(&name);
    let id = if class.is_empty() { name.clone() } else { [&class, ".", leaf].concat() };
    let mut test = Test::new(if id.trim().is_empty() { "(unnamed)" } else { &id }, attempt);
    test.named(leaf);
    test
}

fn message(content: Content, decode: Decode) -> String {
    junit::message("", &decode(&content.child("failure").child("message").text()))
}

/// xUnit.net writes quotes, backslashes and line ends as a C# string would.
fn unescape(text: &str) -> String {
    let single = |part: &str| part.replace("\\\"", "\"").replace("\\r", "").replace("\\n", "\n").replace("\\t", "\t");
    if text.contains('\\') { text.split("\\\\").map(single).collect::<Vec<_>>().join("\\") } else { text.into() }
}
