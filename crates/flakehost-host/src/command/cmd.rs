//! Reading and writing for `cmd.exe`. A line is parsed twice there: by `cmd` for its operators and variables, and then
//! by the program's C runtime for its words.

use flakehost_plugin::patterns;

use super::chain::{Chain, Joint, Link, Program};
use super::shell;

patterns! {
    /// `%NODE_ENV%`, but not the `%Y%` of a date's format
    VARIABLE = r"%([A-Za-z_][A-Za-z0-9_]+)%";
    /// `set CI=1`, `call setup`, `if exist x`, `for %f in`, `> nul`
    OWN_SYNTAX = r#"(?i)(^|[&|(])\s*(set\s+"?\w+=|call\s|if\s+(not\s+)?(exist|defined|errorlevel)\s|for\s+[/%])|>\s*nul\b"#;
}

/// The words that have `cmd` run the one after them, as it stands between its outermost quotes.
const START: [&str; 4] = ["cmd", "/d", "/s", "/c"];
/// Stands on both sides of a variable's name while a line is read.
const MARK: char = '\0';

/// The words to start a line with.
pub(super) fn argv(line: &str) -> Vec<String> {
    START.into_iter().chain([line]).map(Into::into).collect()
}

/// The line in the words that [`argv`] made. It must reach `cmd` with no further quoting.
pub(crate) fn line_in<S: AsRef<str>>(argv: &[S]) -> Option<&str> {
    let (line, start) = argv.split_last()?;
    start.iter().map(AsRef::as_ref).eq(START).then(|| line.as_ref())
}

/// Whether a line has something that no POSIX shell would take as `cmd` does.
pub(super) fn is_its_own(line: &str) -> bool {
    VARIABLE.is_match(line) || OWN_SYNTAX.is_match(line)
}

/// One word, quoted only when it must be. None for one with a line break, which `cmd` cannot pass on.
pub(super) fn quote(word: &str) -> Option<String> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || br"-_./\:=+@".contains(&byte);
    // A quote is doubled, not escaped, so that it also passes through a batch file such as `npm.cmd`.
    let quoted = |part: &str| {
        let pieces = part.split('"').map(|piece| format!("{piece}{}", &piece[piece.trim_end_matches('\\').len()..]));
        if part.is_empty() { String::new() } else { format!("\"{}\"", pieces.collect::<Vec<_>>().join("\"\"")) }
    };
    match word {
        "" => Some("\"\"".into()),
        _ if word.contains(['\r', '\n']) => None,
        _ if word.bytes().all(is_plain) => Some(word.into()),
        // Quotes do not protect `%PATH%`, but there is no variable with quotes in its name.
        _ => Some(word.split('%').map(quoted).collect::<Vec<_>>().join("%")),
    }
}

pub(super) fn write(chain: &Chain) -> Option<String> {
    let mut line = String::new();
    for (at, (joint, link)) in chain.iter().enumerate() {
        match joint {
            _ if at == 0 => {}
            Joint::Then => line += " & ",
            // `a || b && c` is `a || (b && c)` to cmd.
            Joint::And if chain[at - 1].0 == Joint::Or => line = format!("({line}) && "),
            Joint::And => line += " && ",
            Joint::Or => line += " || ",
        }
        line += &write_link(link)?;
    }
    Some(line)
}

fn write_link(link: &Link) -> Option<String> {
    // `set` and `cd` take the rest of their command as it is.
    let verbatim = |text: &str| (!text.contains(['\r', '\n'])).then(|| escape(text, |_| true));
    let is_tame = |text: &str| !text.contains(['"', '%', '\r', '\n']);
    Some(match link {
        Link::Pipeline(programs) => programs.iter().map(write_program).collect::<Option<Vec<_>>>()?.join(" | "),
        Link::Enter(folder) if is_tame(folder) => format!("cd /d \"{}\"", folder.replace('/', "\\")),
        Link::Enter(folder) => format!("cd /d {}", verbatim(&format!("\"{}\"", folder.replace('/', "\\")))?),
        Link::Set(name, value) if is_tame(value) => format!("set \"{name}={value}\""),
        Link::Set(name, value) => format!("set {}", verbatim(&format!("\"{name}={value}\""))?),
        Link::Group(chain) if chain.iter().any(|(_, link)| link.is_setup()) => apart(&write(chain)?),
        Link::Group(chain) => format!("({})", write(chain)?),
        Link::Repeat(times, body) => {
            let range = times.map_or("0,0,1".into(), |times| format!("1,1,{times}"));
            apart(&format!("for /l %# in ({range}) do @{} || exit 1", write(body)?))
        }
    })
}

fn write_program(Program { words, redirections }: &Program) -> Option<String> {
    // cmd takes a slash in a program's name for the start of an option.
    let path = |path: &str| quote(&if path == "/dev/null" { "nul".into() } else { path.replace('/', "\\") });
    let mut parts = match line_in(words) {
        Some(line) => vec![apart(line)],
        None => {
            [path(&words[0])].into_iter().chain(words[1..].iter().map(|word| quote(word))).collect::<Option<_>>()?
        }
    };
    for (operator, file) in redirections {
        parts.push(format!("{operator}{}", file.as_deref().map_or(Some(String::new()), path)?));
    }
    Some(parts.join(" "))
}

/// A line that runs this one in a `cmd` of its own, since brackets keep neither a folder nor a variable in.
fn apart(line: &str) -> String {
    let mut is_quoted = false;
    let escaped = escape(line, |c| {
        is_quoted ^= c == '"';
        !is_quoted && !matches!(c, '"' | '%')
    });
    // cmd would take the quotes off a line that starts with one.
    format!("cmd /d /c {}{escaped}", if line.starts_with('"') { "@" } else { "" })
}

/// Puts a caret before each special character that `wanted` accepts. A quote that has one starts no quotation.
fn escape(text: &str, mut wanted: impl FnMut(char) -> bool) -> String {
    let (mut escaped, mut follows_caret) = (String::new(), false);
    for c in text.chars() {
        let needs_caret = "^&|<>()\"%".contains(c) && ((follows_caret && c == '"') || wanted(c));
        follows_caret = needs_caret && c == '^' && !follows_caret;
        escaped.extend(needs_caret.then_some('^').into_iter().chain([c]));
    }
    escaped
}

/// A line for `cmd`, as a POSIX shell would be given it.
pub(super) fn read(line: &str) -> String {
    let line = VARIABLE.replace_all(line, format!("{MARK}${{1}}{MARK}"));
    let (mut parts, mut text, mut chars) = (Vec::new(), String::new(), line.chars().peekable());
    let (mut is_quoted, mut is_redirected, mut depth) = (false, false, 0);
    while let Some(c) = chars.next() {
        let operator: String = match c {
            '^' if !is_quoted => {
                text.extend(chars.next());
                continue;
            }
            '&' | '|' if !is_quoted && chars.next_if_eq(&c).is_some() => format!("{c}{c}"),
            '&' | '\n' if !is_quoted => ";".into(),
            '|' if !is_quoted => "|".into(),
            '(' if !is_quoted && text.trim().is_empty() => c.into(),
            ')' if !is_quoted && depth > 0 => c.into(),
            '<' | '>' if !is_quoted => {
                let stream = (text.ends_with(" 1") || text.ends_with(" 2")).then(|| text.pop()).flatten();
                let joins = chars.next_if_eq(&'&').into_iter().flat_map(|and| [and].into_iter().chain(chars.next()));
                let joins: Vec<char> = joins.collect();
                let stream = stream.filter(|&stream| stream == '2');
                stream.into_iter().chain([c]).chain(chars.next_if_eq(&'>')).chain(joins).collect()
            }
            _ => {
                is_quoted ^= c == '"';
                text.push(c);
                continue;
            }
        };
        depth += i32::from(operator == "(") - i32::from(operator == ")");
        parts.extend(read_words(&std::mem::take(&mut text), is_redirected));
        is_redirected = operator.contains(['<', '>']);
        parts.push(operator);
    }
    parts.extend(read_words(&text, is_redirected));
    parts.join(" ")
}

/// What stands between two operators.
fn read_words(text: &str, follows_redirection: bool) -> Vec<String> {
    let (first, rest) = text.trim_start().split_once(' ').unwrap_or_default();
    let rest = rest.trim_start();
    let mut words = match &*first.to_ascii_lowercase() {
        _ if follows_redirection => split(text),
        "call" => split(rest),
        // In lower case, they are reserved words of a POSIX shell too.
        word @ ("if" | "for") => split(&format!("{word} {rest}")),
        "cd" => vec!["cd".into(), rest.trim_start_matches("/d ").trim().replace('"', "")],
        // Without quotes, the spaces before the next operator are part of the value.
        "set" if shell::assignment(rest.trim_start_matches('"')).is_some() => {
            let inside = rest.strip_prefix('"').map(|rest| rest.rsplit_once('"').map_or(rest, |(inside, _)| inside));
            vec!["export".into(), inside.unwrap_or(rest).into()]
        }
        _ => split(text),
    };
    if let Some(file) = words.first_mut().filter(|file| follows_redirection && file.eq_ignore_ascii_case("nul")) {
        *file = "/dev/null".into();
    }
    let spell = |word: &String| match word.contains(MARK) {
        false => shell::quote_assignment(word),
        true => (word.split(MARK).enumerate())
            .map(|(at, part)| if at % 2 == 1 { format!("${{{part}}}") } else { shell::quote(part) })
            .collect(),
    };
    words.iter().map(spell).collect()
}

/// The words that a program's C runtime makes of its command line.
fn split(text: &str) -> Vec<String> {
    let (mut words, mut word, mut is_quoted) = (Vec::new(), None::<String>, false);
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        if matches!(c, ' ' | '\t' | '\r') && !is_quoted {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match c {
            '\\' => {
                let count = 1 + std::iter::from_fn(|| chars.next_if_eq(&'\\')).count();
                let precedes_quote = chars.peek() == Some(&'"');
                *word += &"\\".repeat(if precedes_quote { count / 2 } else { count });
                word.extend(chars.next_if(|_| precedes_quote && count % 2 == 1));
            }
            '"' if is_quoted && chars.next_if_eq(&'"').is_some() => word.push('"'),
            '"' => is_quoted = !is_quoted,
            _ => word.push(c),
        }
    }
    words.extend(word);
    words
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::command::{CommandLine, Shell};

    #[test]
    fn words_are_split_as_the_c_runtime_splits_them() {
        assert_eq!(split(r#"a\\\b d"e f"g h"#), [r"a\\\b", "de fg", "h"]);
        assert_eq!(split(r#"a\\\"b c "" 'd e'"#), [r#"a\"b"#, "c", "", "'d", "e'"]);
        assert_eq!(split(r#"a\\\\"b c" "d""e f""#), [r"a\\b c", r#"d"e f"#]);
    }

    #[test]
    fn a_word_is_quoted_for_both_parsers() {
        for (word, quoted) in [
            (r"tests\a.py::t", r"tests\a.py::t"),
            ("^adds (a|b) & more$", r#""^adds (a|b) & more$""#),
            (r"C:\a b\", r#""C:\a b\\""#),
            (r#"says \"hi" > 1"#, r#""says \\""hi"" > 1""#),
            ("%PATH% is 5%", r#"%"PATH"%" is 5"%"#),
        ] {
            assert_eq!(quote(word).unwrap(), quoted);
        }
        assert_eq!(quote("two\nlines"), None);
    }

    #[test]
    fn any_word_survives_quoting() {
        let mut random = fastrand::Rng::with_seed(5);
        let alphabet: Vec<char> = "ab '\"\\$`;,|&<>()^%!*\té=".chars().collect();
        for _ in 0..1000 {
            let text: String = (0..random.usize(..8)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            let line = format!("t {} z", quote(&text).unwrap());
            assert_eq!(read(&line), CommandLine::words(["t", &text, "z"]).as_str(), "{line}");
        }
    }

    #[test]
    fn a_package_script_is_read_and_written_back() {
        for (script, posix, back) in [
            (r"jest test\unit *.js", r"jest 'test\unit' '*.js'", r#"jest test\unit "*.js""#),
            ("set CI=1&& t 2>&1 >nul", "export CI=1 && t 2>&1 > /dev/null", r#"set "CI=1" && t 2>&1 >nul"#),
            ("set CI=1 && t", "export CI='1 ' && t", r#"set "CI=1 " && t"#),
            (r"cd /d a b & call .\t ^& x", r"cd 'a b' ; '.\t' '&' x", r#"cd /d "a b" & .\t "&" x"#),
            ("(a || b) | c(1)", "( a || b ) | 'c(1)'", ""),
            ("t --env=%NODE_ENV%", "t --env=${NODE_ENV}''", ""),
            ("IF exist a t", "if exist a t", ""),
        ] {
            assert_eq!(read(script), posix);
            assert_eq!(Shell::Cmd.spell(posix).unwrap_or_default(), back);
        }
    }
}
