//! Just enough of the shell's grammar to find the simple commands in a script, and to change one of them.

use std::ops::Range;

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

/// The words of each simple command, up to its first redirection. None when a quote is not closed.
pub fn commands(script: &str) -> Option<Vec<Vec<Word>>> {
    let (mut commands, mut words, mut redirected, mut at) = (Vec::new(), Vec::<Word>::new(), false, 0);
    let bytes = script.as_bytes();
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b' ' | b'\t' | b'\r' => at += 1,
            b'\\' if bytes.get(at + 1) == Some(&b'\n') => at += 2,
            b'#' => at += script[at..].find('\n').unwrap_or(script.len() - at),
            b'<' | b'>' => {
                // The 2 of `2>&1` belongs to the redirection.
                words.pop_if(|word| !redirected && word.span.end == at && word.value.parse::<u8>().is_ok());
                redirected = true;
                at += if bytes.get(at + 1) == Some(&b'&') { 2 } else { 1 };
            }
            b'&' | b'|' | b';' | b'\n' | b'(' | b')' => {
                commands.push(std::mem::take(&mut words));
                (redirected, at) = (false, at + 1);
            }
            _ => {
                let word = word(script, at)?;
                at = word.span.end;
                words.extend((!redirected).then_some(word));
            }
        }
    }
    commands.push(words);
    commands.retain(|words| !words.is_empty());
    Some(commands)
}

fn word(script: &str, start: usize) -> Option<Word> {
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
