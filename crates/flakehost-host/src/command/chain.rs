//! A POSIX command line as a tree, so that it can be written for another shell.

use std::iter::Peekable;

use super::shell::{self, Word};

/// Longest first, since the first that fits is taken.
const OPERATORS: [&str; 15] =
    ["2>&1", "1>&2", ">&2", "2>>", "2>", ">>", ">", "<", "&&", "||", "|", ";", "\n", "(", ")"];
/// Words that mean something to the shell itself, and have no like in a [`Chain`].
const SHELLS_OWN: [&str; 17] = [
    "if", "for", "while", "until", "case", "{", "!", ":", ".", "source", "exec", "eval", "trap", "exit", "set",
    "unset", "cd",
];

/// Commands that run one after another. The first one's joint is [`Joint::Then`].
pub(super) type Chain = Vec<(Joint, Link)>;

/// When a link runs: always, after a success, or after a failure.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Joint {
    Then,
    And,
    Or,
}

#[derive(Debug, PartialEq)]
pub(super) enum Link {
    Pipeline(Vec<Program>),
    Enter(String),
    Set(String, String),
    /// Its folder and variables end with it.
    Group(Chain),
    /// It runs until it fails, or at most this many times.
    Repeat(Option<u32>, Chain),
}

#[derive(Debug, PartialEq)]
pub(super) struct Program {
    pub words: Vec<String>,
    /// Each operator, and its file unless it joins two streams.
    pub redirections: Vec<(&'static str, Option<String>)>,
}

impl Link {
    pub fn is_setup(&self) -> bool {
        matches!(self, Self::Enter(_) | Self::Set(..))
    }
}

enum Token {
    Word(Word),
    Operator(&'static str),
}

/// None for a script that only a POSIX shell can run, such as one with a variable or a condition.
pub(super) fn parse(script: &str) -> Option<Chain> {
    let mut parser = Parser(tokens(script)?.into_iter().peekable());
    parser.chain().filter(|_| parser.0.peek().is_none())
}

fn tokens(script: &str) -> Option<Vec<Token>> {
    let (mut tokens, mut at) = (Vec::new(), 0);
    loop {
        let rest = script[at..].trim_start_matches([' ', '\t', '\r']);
        at = script.len() - rest.len();
        if rest.is_empty() {
            return Some(tokens);
        } else if let Some(rest) = rest.strip_prefix("\\\n").or(rest.strip_prefix("\\\r\n")) {
            at = script.len() - rest.len();
        } else if rest.starts_with('#') {
            at += rest.find('\n').unwrap_or(rest.len());
        } else if let Some(operator) = OPERATORS.into_iter().find(|operator| rest.starts_with(operator)) {
            tokens.push(Token::Operator(operator));
            at += operator.len();
        } else {
            // No word starts at the `&` of a job in the background.
            let word = shell::word(script, at).filter(|word| !word.span.is_empty())?;
            at = word.span.end;
            tokens.push(Token::Word(word));
        }
    }
}

struct Parser(Peekable<std::vec::IntoIter<Token>>);

impl Parser {
    /// Takes the next token, if it is this word or operator.
    fn take(&mut self, text: &str) -> bool {
        self.0.next_if(|token| token.is(text)).is_some()
    }

    fn expect(&mut self, texts: &[&str]) -> Option<()> {
        texts.iter().all(|text| self.take(text)).then_some(())
    }

    fn word(&mut self) -> Option<Word> {
        match self.0.next_if(|token| matches!(token, Token::Word(_)))? {
            Token::Word(word) => Some(word),
            Token::Operator(_) => None,
        }
    }

    fn chain(&mut self) -> Option<Chain> {
        let (mut chain, mut joint) = (Chain::new(), Joint::Then);
        loop {
            while self.take("\n") {}
            if joint == Joint::Then && self.0.peek().is_none_or(|token| token.is(")") || token.is("do")) {
                return Some(chain).filter(|chain| !chain.is_empty());
            }
            chain.push((joint, self.link()?));
            let joints = [("&&", Joint::And), ("||", Joint::Or), (";", Joint::Then), ("\n", Joint::Then)];
            match joints.into_iter().find(|(operator, _)| self.take(operator)) {
                Some((_, next)) => joint = next,
                None => return Some(chain),
            }
        }
    }

    fn link(&mut self) -> Option<Link> {
        if self.take("(") {
            let group = if self.take("for") { self.counted_loop()? } else { Link::Group(self.chain()?) };
            return self.take(")").then_some(group);
        }
        if self.take("while") {
            let body = self.chain()?;
            return self.expect(&["do", ":", ";", "done"]).map(|()| Link::Repeat(None, body));
        }
        let mut programs = vec![self.program()?];
        while self.take("|") {
            programs.push(self.program()?);
        }
        match &mut programs[..] {
            [only] => lone(only),
            _ => programs.iter().all(Program::is_plain).then_some(Link::Pipeline(programs)),
        }
    }

    /// The rest of `for i in $(seq 20); do COMMAND || exit 1; done`.
    fn counted_loop(&mut self) -> Option<Link> {
        self.expect(&["i", "in"])?;
        let times = self.word()?.value.strip_prefix("$(seq ")?.strip_suffix(')')?.parse().ok()?;
        self.expect(&[";", "do"])?;
        let body = vec![(Joint::Then, self.link()?)];
        self.expect(&["||", "exit", "1", ";", "done"]).map(|()| Link::Repeat(Some(times), body))
    }

    fn program(&mut self) -> Option<Program> {
        let mut program = Program { words: Vec::new(), redirections: Vec::new() };
        let literal = |word: Word| (!word.expands).then_some(word.value);
        let redirects = |token: &Token| matches!(token, Token::Operator(operator) if operator.contains(['<', '>']));
        loop {
            if let Some(word) = self.word() {
                program.words.push(literal(word)?);
            } else if let Some(Token::Operator(operator)) = self.0.next_if(redirects) {
                let file = if operator.contains('&') { None } else { Some(literal(self.word()?)?) };
                program.redirections.push((operator, file));
            } else {
                return Some(program);
            }
        }
    }
}

impl Token {
    fn is(&self, text: &str) -> bool {
        match self {
            Self::Word(word) => word.value == text && word.span.len() == text.len(),
            Self::Operator(operator) => *operator == text,
        }
    }
}

impl Program {
    /// Whether its first word names a program.
    fn is_plain(&self) -> bool {
        let is_program = |word: &String| !SHELLS_OWN.contains(&word.as_str()) && shell::assignment(word).is_none();
        self.words.first().is_some_and(is_program)
    }
}

/// A simple command that is in no pipeline.
fn lone(program: &mut Program) -> Option<Link> {
    let set = |word: &String| shell::assignment(word).map(|(name, value)| Link::Set(name.into(), value.into()));
    let mut steps: Vec<Link> = program.words.iter().map_while(set).collect();
    let rest = Program { words: program.words.split_off(steps.len()), redirections: program.redirections.split_off(0) };
    let is_bare = rest.redirections.is_empty();
    let script = match &rest.words[..] {
        [cd, folder] if cd == "cd" && is_bare && steps.is_empty() => return Some(Link::Enter(folder.clone())),
        [export, variable] if export == "export" && is_bare && steps.is_empty() => return set(variable),
        // Another shell would not expand the script's globs.
        [sh, flag, script] if sh == "sh" && flag == "-c" && is_bare && !script.contains(['*', '?', '~']) => {
            parse(script)
        }
        _ => None,
    };
    let run = script.map(Link::Group).or_else(|| rest.is_plain().then(|| Link::Pipeline(vec![rest])))?;
    if steps.is_empty() {
        return Some(run);
    }
    steps.push(run);
    let joints = [Joint::Then].into_iter().chain(std::iter::repeat(Joint::And));
    Some(Link::Group(joints.zip(steps).collect()))
}
