//! TestNG's own report, `testng-results.xml`.

use flakehost_plugin::shared::junit;
use flakehost_plugin::shared::xml::{self, Content, Element, Node, Walk};
use flakehost_plugin::{Attempt, Confidence, Hook, Info, Input, Outcome, Parsed, Plugin, Test, patterns, text};
use foldhash::HashMap;

patterns! {
    /// `shop.Cart@6d06d69c`, `shop.CartTest$$Lambda$14/0x0000000800c03000@1b2c3d4e`
    OBJECT_HASH = r"(?-u)(?:\$\$Lambda[\w$/]*|([A-Z][\w$;]*))@[0-9a-f]{1,8}\b";
}

/// What runners call the `<test>` of a suite that the user did not write.
const DEFAULT_CONTEXTS: &[&str] =
    &["", "Command line test", "Default test", "Surefire test", "Gradle test", "Ant test"];

/// The parser.
#[derive(Default)]
pub struct TestNg;

flakehost_plugin::register!(TestNg);

impl Plugin for TestNg {
    fn info(&self) -> Info {
        Info::new("testng", env!("CARGO_PKG_VERSION"))
            .about(env!("CARGO_PKG_DESCRIPTION"))
            .hooks([Hook::Parse])
            .markers(["<testng-results"])
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(xml::root(input).is_some_and(|root| root.name == "testng-results"))
    }

    fn parse(&self, input: &Input) -> Parsed {
        let mut walk = Walk::new(input.text);
        let mut parsed = Parsed::default();
        let mut calls = Vec::new();
        let (mut context, mut class) = (String::new(), String::new());
        while let Some(element) = walk.find_map(Node::opened) {
            let name = || text::cut(&element.value("name"), 500).to_owned();
            match element.name {
                "suite" => parsed.started = parsed.started.or_else(|| started(element)),
                "test" if DEFAULT_CONTEXTS.contains(&&*name()) => context.clear(),
                "test" => context = name() + "::",
                "class" => class = name(),
                "reporter-output" => _ = walk.content(),
                "test-method" => {
                    let call = call(&format!("{context}{class}"), element, walk.content());
                    if element.value("is-config") != "true" {
                        calls.push(call);
                    } else if call.test.ended_failed() && !call.retried {
                        let why = call.test.message().unwrap_or("");
                        parsed.errors.push(format!("the configuration method {class}#{} failed: {why}", name()));
                    }
                }
                _ => {}
            }
        }
        parsed.tests = join_retries(calls);
        walk.finish(parsed)
    }
}

/// One call of a method.
struct Call {
    test: Test,
    /// The id, instance and arguments with their hashes, which a retry shares and another data row does not.
    key: String,
    retried: bool,
}

fn call(owner: &str, element: Element, content: Content) -> Call {
    let retried = element.value("retried") == "true";
    let attempt = match &*element.value("status") {
        "PASS" => Outcome::Passed.into(),
        status if status == "FAIL" || retried => Attempt::new(Outcome::Failed, &message(content)),
        _ => Outcome::Skipped.into(),
    };
    let values = content.child("params").children().map(|(_, param)| param.child("value").text().trim().to_owned());
    let arguments = values.collect::<Vec<_>>().join(", ");
    let mut name = element.value("name").into_owned();
    if !arguments.is_empty() {
        name = format!("{name}[{}]", text::cut(&OBJECT_HASH.replace_all(&arguments, "$1"), 200));
    }
    let mut test = Test::new(format!("{owner}#{name}"), attempt);
    test.named(&name);
    Call { key: [test.id.as_str(), &element.value("signature"), &arguments].concat(), test, retried }
}

fn message(content: Content) -> String {
    let Some((exception, inner)) = content.children().find(|(child, _)| child.name == "exception") else {
        return String::new();
    };
    let trace = junit::message("", &inner.child("full-stacktrace").text());
    if trace.is_empty() {
        format!("{}: {}", exception.value("class"), inner.child("message").text().trim())
    } else {
        trace
    }
}

/// Puts each retried call before the call that settled it. The report may list them in either order.
fn join_retries(calls: Vec<Call>) -> Vec<Test> {
    let mut tests: Vec<Test> = Vec::new();
    let mut retries: Vec<Vec<Attempt>> = Vec::new();
    let mut latest: HashMap<String, usize> = HashMap::default();
    let (retried, settled): (Vec<Call>, Vec<Call>) = calls.into_iter().partition(|call| call.retried);
    for call in settled {
        // Among identical calls, prefer one that failed: a retry most likely belongs to it, and no pass is wrongly flagged.
        let at = latest.entry(call.key).or_insert(tests.len());
        if call.test.ended_failed() {
            *at = tests.len();
        }
        tests.push(call.test);
        retries.push(Vec::new());
    }
    for call in retried {
        let at = *latest.entry(call.key).or_insert(tests.len());
        if let Some(attempts) = retries.get_mut(at) {
            attempts.extend(call.test.attempts);
        } else {
            tests.push(call.test);
            retries.push(Vec::new());
        }
    }
    for (test, attempts) in tests.iter_mut().zip(retries) {
        test.attempts.splice(..0, attempts);
    }
    tests
}

/// `2025-01-02T03:04:05 IST` without the zone's abbreviation, which is ambiguous.
fn started(suite: Element) -> Option<String> {
    suite.get("started-at")?.split(' ').next().map(Into::into)
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::kit;

    #[test]
    fn fixtures() {
        insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&super::TestNg, path)));
    }
}
