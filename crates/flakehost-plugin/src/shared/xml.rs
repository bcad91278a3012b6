//! A forgiving walk over an XML report, for the formats that are XML. It borrows from the text, expands no entity that
//! the document defines, and treats a cut-off file as ordinary input.

use std::borrow::Cow;

use quick_xml::Reader;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};

use crate::{Ending, Format, Input, Parsed, text};

/// How deep elements may nest. Reading stops at a deeper one, and the report counts as cut off.
pub const DEPTH_LIMIT: usize = 256;

/// How many bytes at the top of a file are looked at to recognise it.
pub const HEAD_LIMIT: usize = 256 * 1024;

/// A start tag.
#[derive(Debug, Clone, Copy, Default)]
pub struct Element<'a> {
    /// Its name, without a namespace prefix.
    pub name: &'a str,
    attributes: &'a str,
}

impl<'a> Element<'a> {
    /// The value of an attribute.
    pub fn get(&self, name: &str) -> Option<Cow<'a, str>> {
        self.escaped().find(|(key, _)| *key == name).map(|(_, value)| unescape(value))
    }

    /// The value of an attribute, or empty text.
    pub fn value(&self, name: &str) -> Cow<'a, str> {
        self.get(name).unwrap_or_default()
    }

    /// The value of an attribute as a count, or 0.
    pub fn count(&self, name: &str) -> u64 {
        self.value(name).trim().parse().unwrap_or(0)
    }

    /// Whether it has this attribute.
    pub fn has(&self, name: &str) -> bool {
        self.keys().any(|key| key == name)
    }

    /// The names of its attributes, in the order written, which often gives the producer away.
    pub fn keys(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.escaped().map(|(key, _)| key)
    }

    /// The library's own iterator looks at each byte of a value, which is most of the time that a report takes.
    pub(crate) fn escaped(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        let mut rest = self.attributes;
        std::iter::from_fn(move || {
            let open = rest.bytes().position(|byte| byte == b'"' || byte == b'\'')?;
            let close = open + 1 + memchr::memchr(rest.as_bytes()[open], &rest.as_bytes()[open + 1..])?;
            let key = rest[..open].trim_ascii_end().strip_suffix('=').unwrap_or("").trim_ascii();
            let value = &rest[open + 1..close];
            rest = &rest[close + 1..];
            // What comes before the name is an attribute that lacks its quotes or its value.
            Some((&key[key.bytes().rposition(|byte| byte <= b' ').map_or(0, |space| space + 1)..], value))
        })
    }
}

/// What lies between an element's tags, not yet decoded.
#[derive(Debug, Clone, Copy, Default)]
pub struct Content<'a>(&'a str);

impl<'a> Content<'a> {
    /// Its own text, without that of child elements, with `\n` line ends and no terminal escapes.
    pub fn text(self) -> String {
        let mut walk = Walk::new(self.0);
        let mut all = String::new();
        loop {
            let start = walk.offset();
            match walk.reader.read_event() {
                Ok(Event::Text(text)) => all.push_str(&text),
                Ok(Event::CData(text)) => all.push_str(&text),
                Ok(Event::GeneralRef(_)) => all.push_str(&unescape(walk.since(start))),
                Ok(Event::Start(tag)) => {
                    // A tag that is never closed was text all along.
                    if let (_, false) = walk.skip_to_end(tag.local_name().into_inner()) {
                        all.push_str(&unescape(self.0.get(start..).unwrap_or("")));
                    }
                }
                Ok(Event::Eof) => break,
                Ok(_) => {}
                Err(_) => {
                    all.push_str(self.0.get(start..).and_then(|rest| rest.strip_prefix("<![CDATA[")).unwrap_or(""));
                    break;
                }
            }
        }
        plain(&all)
    }

    /// The elements directly inside it.
    pub fn children(self) -> impl Iterator<Item = (Element<'a>, Content<'a>)> {
        let mut walk = Walk::new(self.0);
        std::iter::from_fn(move || {
            let element = walk.find_map(Node::opened)?;
            Some((element, walk.content()))
        })
    }

    /// The content of the first child with this name, or none at all.
    pub fn child(self, name: &str) -> Self {
        self.children().find(|(element, _)| element.name == name).map(|(_, content)| content).unwrap_or_default()
    }
}

/// One step of a [`Walk`].
#[derive(Debug, Clone, Copy)]
pub enum Node<'a> {
    /// An element begins.
    Open(Element<'a>),
    /// The element with this name ends.
    Close(&'a str),
}

impl<'a> Node<'a> {
    /// The element, if this is its beginning.
    pub fn opened(self) -> Option<Element<'a>> {
        if let Self::Open(element) = self { Some(element) } else { None }
    }
}

/// The elements of a document, in order. `<a/>` opens and closes like `<a></a>`.
pub struct Walk<'a> {
    text: &'a str,
    reader: Reader<&'a [u8]>,
    open: Vec<&'a str>,
    /// Whether the innermost open element was written `<a/>`.
    empty: bool,
    fault: Option<String>,
}

impl<'a> Walk<'a> {
    /// Starts at the top of `text`.
    pub fn new(text: &'a str) -> Self {
        // The reader would skip the mark without counting it in its positions.
        let text = text.trim_start_matches('\u{feff}');
        let mut reader = Reader::from_str(text);
        let config = reader.config_mut();
        (config.check_end_names, config.allow_unmatched_ends, config.allow_dangling_amp) = (false, true, true);
        Self { text, reader, open: Vec::new(), empty: false, fault: None }
    }

    /// Takes everything inside the element that was just opened, and its end: no [`Node::Close`] follows for it.
    pub fn content(&mut self) -> Content<'a> {
        let Some(&name) = self.open.last() else { return Content::default() };
        let (content, closed) = if std::mem::take(&mut self.empty) { ("", true) } else { self.skip_to_end(name) };
        if closed {
            self.open.pop();
        } else {
            self.fault = Some(format!("the XML is cut off inside <{name}>"));
        }
        Content(content)
    }

    /// Whether the walk has run into the end of a cut-off file, or into something it cannot read.
    pub fn is_broken(&self) -> bool {
        self.fault.is_some()
    }

    /// Ends the walk. The run is finished only if the document was whole, and a warning says so if it was not.
    pub fn finish(mut self, mut parsed: Parsed) -> Parsed {
        self.by_ref().for_each(drop);
        parsed.ending = if self.fault.is_some() { Ending::CutOff } else { Ending::Finished };
        parsed.warnings.extend(self.fault.map(|fault| format!("{fault}; any test after that point is unknown")));
        parsed
    }

    /// Matches by name alone, because reporters leave things like `<anonymous>` unescaped in stack traces.
    fn skip_to_end(&mut self, name: &str) -> (&'a str, bool) {
        let (start, mut depth) = (self.offset(), 0_usize);
        loop {
            let before = self.offset();
            match self.reader.read_event() {
                Ok(Event::Start(tag)) if tag.local_name().into_inner() == name => depth += 1,
                Ok(Event::End(tag)) if tag.local_name().into_inner() == name => match depth.checked_sub(1) {
                    Some(outer) => depth = outer,
                    None => return (self.text.get(start..before).unwrap_or(""), true),
                },
                Ok(Event::Eof) | Err(_) => return (self.text.get(start..).unwrap_or(""), false),
                Ok(_) => {}
            }
        }
    }

    fn offset(&self) -> usize {
        usize::try_from(self.reader.buffer_position()).unwrap_or(usize::MAX)
    }

    fn since(&self, start: usize) -> &'a str {
        self.text.get(start..self.offset()).unwrap_or("")
    }

    /// Slices the tag from the text, since what the event lends lives only as long as the event.
    fn enter(&mut self, start: usize, tag: &BytesStart) -> Option<Node<'a>> {
        if self.open.len() == DEPTH_LIMIT {
            self.fault = Some(format!("the XML nests deeper than the limit of {DEPTH_LIMIT} elements"));
            return None;
        }
        let (name, attributes) = self.since(start).get(1..=tag.len())?.split_at_checked(tag.name().0.len())?;
        let name = name.get(name.bytes().position(|byte| byte == b':').map_or(0, |colon| colon + 1)..)?;
        self.open.push(name);
        Some(Node::Open(Element { name, attributes }))
    }
}

impl<'a> Iterator for Walk<'a> {
    type Item = Node<'a>;

    fn next(&mut self) -> Option<Node<'a>> {
        if std::mem::take(&mut self.empty) {
            return self.open.pop().map(Node::Close);
        }
        while self.fault.is_none() {
            let start = self.offset();
            match self.reader.read_event() {
                Ok(Event::Start(tag)) => return self.enter(start, &tag),
                Ok(Event::Empty(tag)) => return self.enter(start, &tag).inspect(|_| self.empty = true),
                Ok(Event::End(tag)) if self.open.last() == Some(&tag.local_name().into_inner()) => {
                    return self.open.pop().map(Node::Close);
                }
                Ok(Event::End(tag)) => self.fault = Some(format!("the XML has a stray </{}>", text::cut(&tag, 40))),
                Ok(Event::Eof) => self.fault = Some(format!("the XML is cut off inside <{}>", self.open.last()?)),
                Err(_) => self.fault = Some(format!("the XML is cut off or malformed at byte {start}")),
                Ok(_) => {}
            }
        }
        None
    }
}

/// The first element of an input that is XML.
pub fn root<'a>(input: &Input<'a>) -> Option<Element<'a>> {
    (input.format == Format::Xml).then(|| Walk::new(text::cut(input.text, HEAD_LIMIT)).find_map(Node::opened))?
}

/// Text without terminal escapes, carriage returns and other characters that XML forbids.
pub(crate) fn plain(raw: &str) -> String {
    let mut all = String::with_capacity(raw.len());
    for line in raw.lines() {
        all.extend(text::strip_escapes(line).split(|c: char| c.is_control() && c != '\t'));
        all.push('\n');
    }
    all.pop();
    all
}

/// Unlike the library's, this keeps a stray `&` and accepts references to forbidden characters: reporters write both.
pub(crate) fn unescape(escaped: &str) -> Cow<'_, str> {
    if !text::has_byte(escaped, |byte| byte == b'&') {
        return escaped.into();
    }
    let mut pieces = escaped.split('&');
    let mut all = String::with_capacity(escaped.len());
    all.extend(pieces.next());
    for piece in pieces {
        let (character, rest) =
            piece.split_once(';').and_then(|(name, rest)| Some((referent(name)?, rest))).unwrap_or(('&', piece));
        all.push(character);
        all.push_str(rest);
    }
    all.into()
}

fn referent(name: &str) -> Option<char> {
    let Some(number) = name.strip_prefix('#') else { return resolve_xml_entity(name)?.chars().next() };
    let (digits, radix) = number.strip_prefix(['x', 'X']).map_or((number, 10), |digits| (digits, 16));
    char::from_u32(u32::from_str_radix(digits, radix).ok()?)
}
