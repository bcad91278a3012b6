//! What one line says: a cause, a failure, a success, or nothing that can be used.

use std::sync::LazyLock;

use flakehost_plugin::phrases::Phrases;
use flakehost_plugin::{patterns, text};

use crate::rules::{RULES, Rule, Weight};

const LONGEST: usize = 8 << 10;

/// What a line can mean besides a cause.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    /// Quoted text: a passed test's title, an echoed command, a stack frame.
    Quote,
    /// A complaint that the tool went on from.
    Warning,
    /// The last attempt, though worded as a warning.
    GaveUp,
    /// Work finished, so what went wrong before it was recovered from.
    Success,
    /// The project's own code raised an error.
    Bug,
    /// A tool or the CI service reports an exit code, without a reason.
    Exit,
    Error,
    /// It names a tool that only checks or compiles the source.
    Checker,
    /// It names whom a connection was to, as the category of that connection's failure.
    Peer(&'static str),
}

#[rustfmt::skip]
pub const SIGNS: &[(Sign, &str)] = &[
    (Sign::Quote, r#"
        ^✓ | ^✔ | ^√ | ^ok ~\d | ^pass~(ed)?[ :] | ^--- pass | ^--- skip | ^=== ~(run|cont|pause) | ^[       ok ] | ^[ run      ] | ^(pass) | ^# subtest
        ... ok~$ | ... ignored | ::~.* (passed|skipped|xfail) | ] passed | > ~.* (passed|skipped|started)$ | ^$ ~. | ^+~\+* | ^> ~\S+@\S+ \S+$
        ^at ~\S+( ?\(|:\d| \S+ \() | ^file "~.*", line \d | ^raise ~\w | ^except ~\w | ^throw new | ^echo ~. | ^run echo | ^if ~.*(:|then|\{)$ | ^//
        ^running ~[\w.]+$ | ^compiling ~\S+ v\d | -xx:~[+-]?\w*outofmemory | ^commit message: | ^head is now at"#),
    (Sign::Warning, r"
        ^warn | ^[warn | ^##[warning] | ^::warning | ^npm warn | ^w: ~. | ^notice | ^debug | ^[debug] | level=warn | ] warn | warning: ~[^i] | : warning ~\w
        retrying | will retry | trying again | before retry | ^info ~.*retry | falling back | (ignored) | non-fatal | continuing anyway
        failed to ~(save|restore)(:| cache) | unable to reserve cache | cache ~(save|restore|upload) failed | failed to ~(create|extract) cache"),
    (Sign::GaveUp, r"retry(total=0 | warning: download from ~.* failed | os::commit_memory | giving up"),
    (Sign::Success, r"
        build success | ^successfully ~(installed|built) | ^added ~\d+ packages | ^done in ~\d | ^bundle complete | ^build succeeded | ^installed ~\d+ packages
        ^finished ~.*target\(s\) | ^test result: ok | ^ok ~\s*\S+\s+(\d|\(cached) | ^ok~( \(.*\))?$ | passed in ~\d | passed (~[\d.]+m?s?\)$ | passing (~\d
        passed, ~\d+ (total|skipped|warning|deselected) | , 0 failures | 100% tests passed | ^passed! | ^[  passed  ] | compiled successfully
        all checks passed | ^# fail 0 | ^tests ~ *\d+ passed | completed successfully | succeeded on ~(attempt|retry) | command completed after ~\d"),
    (Sign::Bug, r"
        assertionerror | assertion failed | assertionfailederror | ^typeerror: ~(cannot|.*(not a function|argument|object|operand)) | ^referenceerror:
        ^nameerror: | ^keyerror: | ^attributeerror: | ^indexerror: | ^zerodivisionerror: | nullpointerexception | nomethoderror | ^expected~[: ]"),
    (Sign::Exit, r"
        exit code~:? '?-?[1-9] | exit status~:? [1-9] | exited with ~(code |status )?'?-?[1-9] | with error code ~[1-9] | non-zero exit | build fail
        ^finished: ~(failure|aborted|unstable) | job failed | marked build as failure | : *** ~.*error \d | was canceled | build has been ~(terminated|stopped)
        ^[error]~$ | ^[error] ~ *(to see the full|re-run maven|for more information|\[help|-> \[help|after correcting|mvn <) | complete log of this run"),
    (Sign::Error, r"
        ^error~\b | ^fatal | ^[error] | ^[fatal] | ^e: ~. | ^npm err | error: ~\S | exception: ~\S | ^traceback (most | ^panic: | panicked at | ^fail~(ed|ure)?\b
        ^> could not | ^exception in thread | command not found | : not found~$ | permission denied | no such file or directory | ^❌ | ^curl: (~\d | failed~[.!]?$"),
    (Sign::Checker, r"
        lint~(er|ing)?\b | prettier | fmt~\b | format~[ :-]*(--)?check | check~[:-](format|types?) | type~[:-]?check | tsc~\b | mypy | pyright | ruff~\b
        flake8 | black ~(--check|\.) | isort | clippy | cargo ~(check|doc) | go vet | staticcheck | rubocop | phpstan | psalm | php-cs-fixer | phpcs
        biome | clang-~(format|tidy) | shellcheck | pre-commit run | spotless | codespell | cspell | typos~\b | dotnet format | sphinx-build"),
    (Sign::Peer("ai-provider"), "openai | anthropic | generativelanguage | openrouter | groq | bedrock-runtime | litellm"),
    (Sign::Peer("ci-service"), r"actions.githubusercontent | api.github | codeload | /_apis/ | twirp | codecov | coveralls | sonarcloud | agent.buildkite"),
    (Sign::Peer("service-startup"), r"localhost | 127.0.0.1 | ::1~[\]:] | 0.0.0.0:"),
    (Sign::Peer("package-registry"), r"
        registry | ^npm err | yarn | pnpm | pip._vendor | could not install packages | /simple/ | could not resolve ~(all|dependencies) | artifact
        could not ~(get|head) ' | maven | nuget | composer | bundler | conda | /v2/ | /@v/ | ^go: ~. | as a dependency of package | download of ~\S+ failed
        error response from daemon | failed to resolve source metadata | pull~(ing)? image | failed to fetch ~(oauth|anonymous) token"),
];

#[derive(Clone, Copy)]
enum Meaning {
    Rule(usize),
    Sign(Sign),
}

static PHRASES: LazyLock<Phrases<Meaning>> = LazyLock::new(|| {
    let rules = RULES.iter().enumerate().map(|(index, rule)| (Meaning::Rule(index), rule.phrases));
    Phrases::new(rules.chain(SIGNS.iter().map(|(sign, phrases)| (Meaning::Sign(*sign), *phrases))))
});

patterns! {
    /// `3:7  error  'x' is never used  no-unused-vars`, from ESLint and stylelint.
    LINT_ROW = r"^[0-9]+:[0-9]+ +(?:error|✖) ";
    /// `> 12 |   throw new Error("ECONNRESET")`
    CODE_FRAME = r"^>? *[0-9]+ *[|│]";
}

/// The rule for an error that points at the source.
pub fn diagnostic() -> Option<&'static Rule> {
    RULES.iter().find(|rule| rule.weight == Weight::Diagnostic)
}

pub struct Line<'a> {
    pub text: &'a str,
    pub rule: Option<&'static Rule>,
    signs: Vec<Sign>,
}

impl<'a> Line<'a> {
    pub fn read(text: &'a str) -> Self {
        let text = text::cut(text.trim(), LONGEST);
        let lower = text.to_ascii_lowercase();
        let (mut rules, mut signs) = (Vec::new(), Vec::new());
        for meaning in PHRASES.find(lower.trim_start_matches("##[error]")) {
            match meaning {
                Meaning::Rule(index) => rules.push(index),
                Meaning::Sign(sign) => signs.push(sign),
            }
        }
        let mut rule = rules.iter().min().map(|&index| &RULES[index]);
        if text.starts_with(|c: char| c.is_ascii_digit() || c == '>')
            && !(rules.is_empty() && signs.is_empty() && !text.contains("  "))
        {
            if CODE_FRAME.is_match(text) {
                signs.push(Sign::Quote);
            } else if LINT_ROW.is_match(text) {
                rule = diagnostic();
            }
        }
        // A diagnostic may quote any words. Compilers report a full disk or a failed download in the same form, though.
        let is_diagnostic = rules.iter().any(|&index| RULES[index].weight == Weight::Diagnostic);
        if is_diagnostic
            && !rule.is_some_and(|rule| rule.weight == Weight::Exhausted && !lower.contains(['"', '\'', '‘', '`']))
            && !lower.contains("http")
        {
            rule = diagnostic();
        }
        let mut line = Self { text, rule, signs };
        let is_final = rule.is_some_and(|rule| rule.weight == Weight::Ended);
        let went_on = line.has(Sign::Warning) && !line.has(Sign::GaveUp) && !is_final && !is_diagnostic;
        if line.has(Sign::Quote) || went_on {
            line.rule = None;
            line.signs.retain(|sign| matches!(sign, Sign::Quote | Sign::Success | Sign::Checker));
        } else if line.has(Sign::Bug) {
            line.rule = rule.filter(|rule| rule.category == "build");
        }
        line
    }

    pub fn has(&self, sign: Sign) -> bool {
        self.signs.contains(&sign)
    }

    pub fn shows_failure(&self) -> bool {
        self.has(Sign::Exit) || self.has(Sign::Error) || self.has(Sign::Bug)
    }

    /// Whether this is a command as a shell or a script runner echoes it: `$ make`, `> app@1.0.0 lint`.
    pub fn is_command(&self) -> bool {
        self.text.starts_with("$ ") || (self.text.starts_with("> ") && self.text.contains('@'))
    }

    /// Whether this is the echo or the failure of a command that checks the source and runs no test.
    pub fn runs_checker(&self) -> bool {
        (self.is_command() || self.has(Sign::Exit)) && self.has(Sign::Checker) && !self.text.contains("test")
    }

    /// Whom the line names, the most specific first.
    pub fn peer(&self) -> Option<&'static str> {
        SIGNS.iter().find_map(|(sign, _)| match sign {
            Sign::Peer(category) if self.has(*sign) => Some(*category),
            _ => None,
        })
    }
}
