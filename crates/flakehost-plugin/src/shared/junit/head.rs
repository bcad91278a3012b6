//! The top of a report, by which a plugin tells whether its harness wrote it.

use std::borrow::Cow;

use crate::shared::xml::{Element, HEAD_LIMIT, Node, Walk};
use crate::{Format, Input, text};

/// A report up to its first case. An element that is missing has no name and no attributes.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Head<'a> {
    /// The outermost element.
    pub root: Element<'a>,
    /// The first `testsuite`, which may be the root.
    pub suite: Element<'a>,
    /// The first `testcase`.
    pub case: Element<'a>,
    /// The `property` elements before the first case.
    pub properties: Vec<Element<'a>>,
}

impl<'a> Head<'a> {
    /// The value of the property with this name.
    pub fn property(&self, name: &str) -> Option<Cow<'a, str>> {
        self.properties.iter().find(|property| property.value("name") == name).map(|property| property.value("value"))
    }
}

/// The head of a JUnit report, or none for any other input. It reads at most [`HEAD_LIMIT`] bytes.
///
/// flakehost's own reports have none: their suites are named after harnesses that did not write them.
pub fn head<'a>(input: &Input<'a>) -> Option<Head<'a>> {
    if input.format != Format::Xml {
        return None;
    }
    let mut elements = Walk::new(text::cut(input.text, HEAD_LIMIT)).filter_map(Node::opened).peekable();
    let root = *elements.peek().filter(|root| root.name != "testsuites" || root.value("name") != "flakehost")?;
    let mut head = Head { root, ..Head::default() };
    for element in elements {
        match element.name {
            "testsuite" if head.suite.name.is_empty() => head.suite = element,
            "property" => head.properties.push(element),
            "testcase" => {
                head.case = element;
                break;
            }
            _ => {}
        }
    }
    // Build tools' own files have `testsuite` elements too, so under any other root it takes a case.
    (matches!(head.root.name, "testsuites" | "testsuite") || head.case.has("name")).then_some(head)
}
