//! The user's command: how it is spelled, how it is started, and where in it the harness stands.

mod chain;
mod cmd;
mod dialect;
mod outline;
mod powershell;
mod shell;
mod site;

use std::fmt;

#[cfg(windows)]
pub(crate) use cmd::line_in as line_for_cmd;
pub use dialect::Shell;
pub(crate) use outline::{Kind, Outline, Step};
pub use shell::quote;
pub(crate) use shell::{are_plain_options, assignment, quote_assignment};
pub use site::Site;

#[allow(deprecated)]
pub use crate::compat::sites;

/// In a command, stands for a fresh path at which to write a report.
pub const OUT_TOKEN: &str = "{out}";

/// A command, as the text that a POSIX shell would run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct CommandLine(String);

impl CommandLine {
    pub fn script(script: &str) -> Self {
        Self(script.trim().to_owned())
    }

    /// A command that the user wrote as one string. On Windows its backslashes are those of paths.
    pub fn typed(text: &str) -> Self {
        Self::script(&Shell::SYSTEM.read_typed(text.trim()))
    }

    /// A command of exactly these words.
    pub fn words<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> Self {
        Self(words.into_iter().map(|word| shell::quote_assignment(word.as_ref())).collect::<Vec<_>>().join(" "))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The words to start it with. A shell is used only when the command needs one.
    pub fn argv(&self) -> Vec<String> {
        self.argv_for(if cfg!(windows) && which::which("sh").is_err() { Shell::Cmd } else { Shell::Posix })
    }

    fn argv_for(&self, installed: Shell) -> Vec<String> {
        let needs_no_shell = |word: &shell::Word| {
            let raw = &self.0[word.span.clone()];
            let is_quoted = raw == shell::quote_assignment(&word.value);
            !word.expands && (is_quoted || !raw.contains(['*', '?', '[', '~', '{', '!']))
        };
        let is_program =
            |word: &shell::Word| word.assignment().is_none() && !["exit", "exec", ".", ":"].contains(&&*word.value);
        match self.simple() {
            Some(words) if is_program(&words[0]) && words.iter().all(needs_no_shell) => {
                words.into_iter().map(|w| w.value).collect()
            }
            _ if installed == Shell::Cmd => cmd::argv(installed.spell(&self.0).as_ref().unwrap_or(&self.0)),
            _ => vec!["sh".into(), "-c".into(), self.0.clone()],
        }
    }

    /// Its words, when it is one simple command and nothing else.
    fn simple(&self) -> Option<Vec<shell::Word>> {
        let [words] = <[_; 1]>::try_from(shell::commands(&self.0)?).ok()?;
        (words.first()?.span.start == 0 && words.last()?.span.end == self.0.len()).then_some(words)
    }

    /// The command with `path` in place of each [`OUT_TOKEN`].
    pub fn with_out(&self, path: &str) -> Self {
        let mut script = self.0.clone();
        for words in shell::commands(&self.0).unwrap_or_default().iter().rev() {
            let inner = shell::inline_script(words);
            let is_for_cmd = cmd::line_in(&words.iter().map(|word| &word.value).collect::<Vec<_>>()).is_some();
            for (at, word) in words.iter().enumerate().rev().filter(|(_, w)| w.value.contains(OUT_TOKEN) && !w.expands)
            {
                let value = if inner == Some(at) {
                    Self::script(&word.value).with_out(path).0
                } else if let Some(quoted) = cmd::quote(path).filter(|_| is_for_cmd) {
                    word.value.replace(&format!("\"{OUT_TOKEN}\""), OUT_TOKEN).replace(OUT_TOKEN, &quoted)
                } else {
                    word.value.replace(OUT_TOKEN, path)
                };
                script = shell::splice(&script, word.span.clone(), &shell::quote_assignment(&value));
            }
        }
        // What is left is in a redirection, or beside a variable.
        Self(script.replace(&format!("> {OUT_TOKEN}"), &format!("> {}", quote(path))).replace(OUT_TOKEN, path))
    }

    /// One line that runs the command in `dir` with these variables, and leaves the shell that it is pasted into as it
    /// was.
    pub fn pasteable(&self, dir: Option<&str>, env: &[(String, String)]) -> String {
        let assignments: String = env.iter().map(|(name, value)| format!("{name}={} ", quote(value))).collect();
        let enter = dir.map(|dir| format!("cd {} && ", quote(dir))).unwrap_or_default();
        match (self.simple(), dir) {
            (Some(_), None) => format!("{assignments}{self}"),
            (Some(_), Some(_)) => format!("({enter}{assignments}{self})"),
            (None, None) => format!("{assignments}sh -c {}", quote(&self.0)),
            (None, Some(_)) => format!("({enter}{assignments}sh -c {})", quote(&self.0)),
        }
    }
}

impl fmt::Display for CommandLine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_reach_the_program_as_they_were_given() {
        let words = ["t", "-k", "a b", "*.py", "$HOME", "it's", "a=[1]"];
        assert_eq!(CommandLine::words(words).argv(), words);
    }

    #[cfg(unix)]
    #[test]
    fn a_script_that_needs_a_shell_gets_one() {
        for script in ["a && b", "A=1 t", "t *.py", "t > log", "t $X"] {
            assert_eq!(CommandLine::script(script).argv(), ["sh", "-c", script]);
        }
    }

    #[test]
    fn a_report_path_with_spaces_stays_one_word() {
        let filled = |script| CommandLine::script(script).with_out("a b/r.xml").to_string();
        assert_eq!(filled("t --xml={out}"), "t '--xml=a b/r.xml'");
        assert_eq!(filled("OUT={out} t > {out}"), "OUT='a b/r.xml' t > 'a b/r.xml'");
        assert_eq!(CommandLine::script(&filled("sh -c 't {out}'")).argv(), ["sh", "-c", "t 'a b/r.xml'"]);
        assert_eq!(filled("cmd /d /s /c 't %CI% {out}'"), r#"cmd /d /s /c 't %CI% "a b/r.xml"'"#);
    }
}
