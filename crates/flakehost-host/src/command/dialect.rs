//! The shells that a command can be meant for. Inside flakehost every command is POSIX text. It is translated where it
//! comes from a Windows user or package script, and where it goes to `cmd.exe` or to a person's terminal.

use super::{CommandLine, chain, cmd, powershell};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shell {
    Posix,
    Cmd,
    PowerShell,
}

impl Shell {
    /// The one that this system runs a string with, as npm does a package's script.
    pub(crate) const SYSTEM: Self = if cfg!(windows) { Self::Cmd } else { Self::Posix };

    /// The one that a printed command will be pasted into.
    pub fn of_user() -> Self {
        Self::SYSTEM.or_chosen(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
    }

    fn or_chosen(self, variable: impl Fn(&str) -> Option<String>) -> Self {
        let named = variable("FLAKEHOST_SHELL").map(|name| name.trim().to_ascii_lowercase());
        match named.as_deref().map(flakehost_plugin::drive::program_name) {
            Some("cmd") => Self::Cmd,
            Some("powershell" | "pwsh") => Self::PowerShell,
            Some(_) => Self::Posix,
            // Git Bash sets the first two, and only cmd the third.
            None if self == Self::Posix || variable("MSYSTEM").or(variable("SHELL")).is_some() => Self::Posix,
            None if variable("PROMPT").is_some() => Self::Cmd,
            None => Self::PowerShell,
        }
    }

    /// A POSIX command as this shell takes it. None when this shell has no way to say it.
    pub fn spell(self, posix: &str) -> Option<String> {
        match self {
            Self::Posix => Some(posix.into()),
            Self::Cmd => cmd::write(&chain::parse(posix)?),
            Self::PowerShell => powershell::write(&chain::parse(posix)?),
        }
    }

    /// A script that another program gives to the system's shell, as POSIX text.
    pub(crate) fn read(self, script: &str) -> String {
        if self == Self::Posix { script.into() } else { cmd::read(script) }
    }

    /// A string from the config or the command line, as POSIX text. One config serves every system, so on Windows too
    /// the string is taken for POSIX, but for its backslashes, unless it is plainly written for `cmd`.
    pub(super) fn read_typed(self, typed: &str) -> String {
        match self {
            Self::Posix => typed.into(),
            _ if !cmd::is_its_own(typed) => with_literal_backslashes(typed),
            _ => Some(cmd::read(typed))
                .filter(|posix| chain::parse(posix).is_some())
                .unwrap_or_else(|| CommandLine::words(cmd::argv(typed)).0),
        }
    }
}

/// Doubles each backslash that a POSIX shell would drop. Those before a double quote or a line's end still escape it,
/// as does the one in `'it'\''s'`.
fn with_literal_backslashes(typed: &str) -> String {
    let (mut posix, mut quote, mut chars) = (String::new(), None, typed.char_indices());
    while let Some((at, c)) = chars.next() {
        let (before, after) = typed.split_at(at);
        posix.push(c);
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => {}
            (None, '\'' | '"') => quote = Some(c),
            (_, '\\') => {
                let escapes = after.trim_start_matches('\\').starts_with('"')
                    || after[1..].starts_with(['\r', '\n'])
                    || (quote.is_none() && before.ends_with('\'') && after[1..].starts_with('\''));
                posix.extend(if escapes { chars.next().map(|(_, next)| next) } else { Some('\\') });
            }
            _ => {}
        }
    }
    posix
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The words that a string starts on a Windows machine with no `sh`.
    fn started(typed: &str) -> Vec<String> {
        CommandLine::script(&Shell::Cmd.read_typed(typed)).argv_for(Shell::Cmd)
    }

    #[test]
    fn a_string_keeps_its_backslashes_on_windows() {
        assert_eq!(
            started(r".venv\Scripts\pytest tests\ -k 'a\b c'"),
            [r".venv\Scripts\pytest", r"tests\", "-k", r"a\b c"]
        );
        assert_eq!(started(r#""C:\a b\t.exe" \\host\x "say \"hi\"""#), [r"C:\a b\t.exe", r"\\host\x", r#"say "hi""#]);
        assert_eq!(started("t 'it'\\''s' \\\n -q"), ["t", "it's", "-q"]);
        assert_eq!(Shell::Posix.read_typed(r"t a\ b"), r"t a\ b");
    }

    #[test]
    fn a_string_that_needs_a_shell_reaches_cmd_in_its_own_syntax() {
        for (typed, line) in [
            (r"cd web\app && ./t -k 'a b' > log", r#"cd /d "web\app" && .\t -k "a b" >log"#),
            ("CI=1 t", r#"cmd /d /c set "CI=1" ^&^& t"#),
            ("set CI=1&& t", r#"set "CI=1" && t"#),
            (r#"t "%APPDATA%\a b""#, r#"t "%APPDATA%\a b""#),
            ("if exist a (t) else u", "if exist a (t) else u"),
            ("a || b && c", "(a || b) && c"),
        ] {
            assert_eq!(cmd::line_in(&started(typed)), Some(line));
        }
    }

    #[test]
    fn a_retry_inside_a_package_script_is_quoted_for_cmd() {
        let retry = format!("({} -t '^adds \"a\" & b$') && (npm run posttest)", Shell::Cmd.read(r"jest -c test\c.js"));
        let spelled = r#"(jest -c test\c.js -t "^adds ""a"" & b$") && (npm run posttest)"#;
        assert_eq!(Shell::Cmd.spell(&retry).unwrap(), spelled);
    }

    #[test]
    fn what_is_printed_is_spelled_for_each_shell() {
        for (posix, for_cmd, for_powershell) in [
            (
                r"flakehost diagnose 'it'\''s $5' -- mvn -Da.b=1",
                r#"flakehost diagnose "it's $5" -- mvn -Da.b=1"#,
                "flakehost diagnose 'it''s $5' '--' mvn '-Da.b=1'",
            ),
            (
                "(cd 'a b' && TZ=UTC './my t')",
                r#"cmd /d /c cd /d "a b" ^&^& cmd /d /c set "TZ=UTC" ^^^&^^^& ".\my t""#,
                "& { $was = @($PWD); try { Set-Location -LiteralPath 'a b' -ErrorAction Stop; & { $was = @($env:TZ); \
                 try { $env:TZ = 'UTC'; & './my t' } finally { $env:TZ = $was[0] } } } \
                 finally { Set-Location -LiteralPath $was[0] } }",
            ),
            (
                "while t; do :; done",
                "cmd /d /c for /l %# in ^(0,0,1^) do @t ^|^| exit 1",
                "while ($true) { $global:LASTEXITCODE = 1; t; if ($LASTEXITCODE) { break } }",
            ),
            (
                "(for i in $(seq 9); do sh -c 'a && b' || exit 1; done)",
                "cmd /d /c for /l %# in ^(1,1,9^) do @^(a ^&^& b^) ^|^| exit 1",
                "foreach ($i in 1..9) { $global:LASTEXITCODE = 1; a; if (!$LASTEXITCODE) { b }; if ($LASTEXITCODE) { break } }",
            ),
        ] {
            assert_eq!(Shell::Posix.spell(posix).unwrap(), posix);
            assert_eq!(Shell::Cmd.spell(posix).unwrap(), for_cmd);
            assert_eq!(Shell::PowerShell.spell(posix).unwrap(), for_powershell);
        }
    }

    #[test]
    fn what_only_a_posix_shell_can_run_is_not_guessed_at() {
        for posix in ["t $HOME", "t `a`", "t &", "if a; then b; fi", "t 'open", "a &&", "(t", "t <<END", "A=1", ""] {
            assert_eq!((Shell::Cmd.spell(posix), Shell::PowerShell.spell(posix)), (None, None), "{posix}");
        }
    }

    #[test]
    fn the_users_shell_is_told_from_its_variables() {
        let chosen = |system: Shell, set: &[(&str, &str)]| {
            system.or_chosen(|name| set.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).into()))
        };
        assert_eq!(chosen(Shell::Cmd, &[]), Shell::PowerShell);
        assert_eq!(chosen(Shell::Cmd, &[("PROMPT", "$P$G")]), Shell::Cmd);
        assert_eq!(chosen(Shell::Cmd, &[("PROMPT", "$P$G"), ("MSYSTEM", "MINGW64")]), Shell::Posix);
        assert_eq!(chosen(Shell::Posix, &[("PROMPT", "%~")]), Shell::Posix);
        assert_eq!(chosen(Shell::Posix, &[("FLAKEHOST_SHELL", "PowerShell.exe")]), Shell::PowerShell);
    }
}
