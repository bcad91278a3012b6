//! Just enough of the shell's grammar to find the simple commands in a script, and to change one of them.

use std::ops::Range;

use flakehost_plugin::drive::program_name;

const SHELLS: [&str; 5] = ["sh", "bash", "dash", "zsh", "ksh"];
/// The reserved words that open a compound command, and those that close one.
const OPENERS: [&str; 7] = ["for", "while", "until", "select", "if", "case", "{"];
const CLOSERS: [&str; 4] = ["done", "fi", "esac", "}"];
/// The reserved words that a command can follow.
const LEADERS: [&str; 9] = ["do", "then", "else", "elif", "if", "while", "until", "{", "!"];
/// The commands after which a script's text no longer says all that it runs.
const DYNAMIC: [&str; 4] = ["trap", "eval", "alias", "function"];

#[derive(Debug, Clone, PartialEq)]
pub struct Word {
    /// Without its quotes.
    pub value: String,
    pub span: Range<usize>,
    /// Whether it has a `$` or a backtick, so that only the shell knows its value.
    pub expands: bool,
}

impl Word {
    /// The name and value of `NAME=value`.
    pub fn assignment(&self) -> Option<(&str, &str)> {
        assignment(&self.value)
    }
}

pub fn assignment(word: &str) -> Option<(&str, &str)> {
    let is_name =
        |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    word.split_once('=').filter(|(name, _)| is_name(name))
}

/// A script's simple commands.
#[derive(Default)]
pub struct Script {
    pub commands: Vec<Simple>,
    /// Whether it has a function, a trap or the like, so that its commands may not run as they are written.
    pub is_dynamic: bool,
}

#[derive(Default)]
pub struct Simple {
    /// Its words, up to its first redirection.
    pub words: Vec<Word>,
    /// The words after that, but for the places that output goes to.
    pub inputs: Vec<Word>,
    /// Whether a pipe feeds it.
    pub is_piped: bool,
    /// Whether it is in a loop, a condition or the background.
    pub is_controlled: bool,
}

impl Simple {
    /// Its words after any leading assignments.
    pub fn own_words(&self) -> &[Word] {
        &self.words[self.words.iter().take_while(|word| word.assignment().is_some()).count()..]
    }
}

/// The words of each simple command, up to its first redirection. None when a quote is not closed.
pub fn commands(script: &str) -> Option<Vec<Vec<Word>>> {
    Some(parse(script)?.commands.into_iter().map(|simple| simple.words).collect())
}

/// None when a quote is not closed.
pub fn parse(text: &str) -> Option<Script> {
    let (mut script, mut simple, mut at) = (Script::default(), Simple::default(), 0);
    let (mut redirected, mut awaits_output) = (false, false);
    let bytes = text.as_bytes();
    while let Some(&byte) = bytes.get(at) {
        match (byte, bytes.get(at + 1)) {
            (b' ' | b'\t' | b'\r', _) | (b'&', Some(b'>')) => at += 1,
            (b'\\', Some(b'\n')) => at += 2,
            (b'\\', Some(b'\r')) if bytes.get(at + 2) == Some(&b'\n') => at += 3,
            (b'#', _) => at += text[at..].find('\n').unwrap_or(text.len() - at),
            (b'<' | b'>', next) => {
                // The 2 of `2>&1` belongs to the redirection.
                let words = if redirected { &mut simple.inputs } else { &mut simple.words };
                words.pop_if(|word| word.span.end == at && word.value.parse::<u8>().is_ok());
                // The lines of a here-document would be taken for commands.
                script.is_dynamic |= byte == b'<' && next == Some(&b'<');
                (redirected, awaits_output) = (true, byte == b'>');
                at += if next == Some(&b'&') { 2 } else { 1 };
            }
            (b'&' | b'|' | b';' | b'\n' | b'(' | b')', next) => {
                let is_doubled = matches!(byte, b'&' | b'|') && next == Some(&byte);
                script.is_dynamic |= byte == b'(' && text[at + 1..].trim_start().starts_with(')');
                let is_piped = (byte == b'|' && !is_doubled) || (simple.is_piped && simple.words.is_empty());
                let is_background = byte == b'&' && !is_doubled && !is_piped;
                let ended = std::mem::replace(&mut simple, Simple { is_piped, ..Simple::default() });
                script.commands.extend((!ended.words.is_empty()).then_some(ended));
                script.commands.last_mut().into_iter().for_each(|last| last.is_controlled |= is_background);
                (redirected, at) = (false, at + 1 + usize::from(is_doubled));
            }
            _ => {
                let word = word(text, at)?;
                at = word.span.end;
                match (redirected, std::mem::take(&mut awaits_output)) {
                    (false, _) => simple.words.push(word),
                    (true, false) => simple.inputs.push(word),
                    (true, true) => {}
                }
            }
        }
    }
    script.commands.extend((!simple.words.is_empty()).then_some(simple));
    mark_control(&mut script);
    Some(script)
}

fn mark_control(script: &mut Script) {
    let mut depth = 0_usize;
    for simple in &mut script.commands {
        for word in simple.own_words().iter().map(|word| word.value.as_str()) {
            depth = (depth + usize::from(OPENERS.contains(&word))).saturating_sub(usize::from(CLOSERS.contains(&word)));
            script.is_dynamic |= DYNAMIC.contains(&word);
            if !LEADERS.contains(&word) {
                break;
            }
        }
        simple.is_controlled |= depth > 0;
    }
}

pub fn is_shell(word: &str) -> bool {
    SHELLS.contains(&program_name(word))
}

/// The index of the script in `… sh -ec SCRIPT`.
pub fn inline_script(words: &[Word]) -> Option<usize> {
    let shell = words.iter().position(|word| is_shell(&word.value))?;
    let takes_script = |flag: &str| flag.starts_with('-') && !flag.starts_with("--") && flag.ends_with('c');
    (shell + 2..words.len()).find(|&at| takes_script(&words[at - 1].value))
}

/// Whether a shell's argument is the value of `-o`.
pub fn is_option_value(arguments: &[String], at: usize) -> bool {
    arguments[..at].last().is_some_and(|flag| flag.starts_with('-') && !flag.starts_with("--") && flag.ends_with('o'))
}

/// Whether these arguments of a shell only say how it reports and when it stops, as `-eu -o pipefail` do.
pub fn are_plain_options(arguments: &[String]) -> bool {
    arguments.iter().enumerate().all(|(at, word)| match word.strip_prefix('-') {
        _ if is_option_value(arguments, at) => ["pipefail", "errexit", "nounset", "xtrace"].contains(&word.as_str()),
        Some("-noprofile" | "-norc") => true,
        Some(letters) => letters.chars().all(|letter| "celuvxo".contains(letter)),
        None => false,
    })
}

/// The word that starts at an offset.
pub fn word(script: &str, start: usize) -> Option<Word> {
    let (mut quote, mut depth, mut expands, mut end) = (None, 0, false, script.len());
    let mut bytes = script.bytes().enumerate().skip(start).peekable();
    while let Some((at, byte)) = bytes.next() {
        match (quote, byte) {
            (Some(open), _) if byte == open => quote = None,
            (Some(b'\''), _) => {}
            (_, b'\\') => _ = bytes.next(),
            (_, b'$') => {
                expands = true;
                depth += usize::from(quote.is_none() && bytes.next_if(|&(_, next)| next == b'(').is_some());
            }
            (Some(_), _) => expands |= byte == b'`',
            (None, b'\'' | b'"' | b'`') => (quote, expands) = (Some(byte), expands || byte == b'`'),
            (None, b'(') if depth > 0 => depth += 1,
            (None, b')') if depth > 0 => depth -= 1,
            (None, _) if depth == 0 && b" \t\r\n<>&|;()".contains(&byte) => {
                end = at;
                break;
            }
            _ => {}
        }
    }
    let raw = &script[start..end];
    let value = if expands { raw.to_owned() } else { shlex::split(raw)?.concat() };
    quote.is_none().then_some(Word { value, span: start..end, expands })
}

/// One word for a POSIX shell, quoted only when it must be.
pub fn quote(word: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./:=,+@%".contains(&byte);
    if !word.is_empty() && word.bytes().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// As [`quote`], but `NAME=value` stays an assignment.
pub fn quote_assignment(word: &str) -> String {
    assignment(word).map_or_else(|| quote(word), |(name, value)| format!("{name}={}", quote(value)))
}

/// `script` with `text` in place of `span`.
pub fn splice(script: &str, span: Range<usize>, text: &str) -> String {
    format!("{}{text}{}", &script[..span.start], &script[span.end..])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(script: &str) -> Vec<Vec<String>> {
        commands(script).unwrap().into_iter().map(|words| words.into_iter().map(|word| word.value).collect()).collect()
    }

    #[test]
    fn operators_and_redirections_end_a_command() {
        let found = values("cd 'a b' && A=1 t -k \"x || y\" 2>&1 | tee log # done");
        assert_eq!(found, [vec!["cd", "a b"], vec!["A=1", "t", "-k", "x || y"], vec!["tee", "log"]]);
        assert_eq!(values("t $(ls a | sort) b"), [["t", "$(ls a | sort)", "b"]]);
        assert_eq!(commands("t 'open"), None);
    }

    #[test]
    fn any_word_survives_quoting() {
        let mut random = fastrand::Rng::with_seed(3);
        let alphabet: Vec<char> = "ab '\"\\$`;|&<>()#*\n\té=".chars().collect();
        for _ in 0..500 {
            let text: String = (0..random.usize(..8)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            assert_eq!(values(&format!("t {}", quote(&text))), [["t", &text]]);
            commands(&text);
        }
    }
}
