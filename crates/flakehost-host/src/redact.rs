//! Removes secrets and personal details from text that is about to be stored or posted.

use std::borrow::Cow;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use regex::{Captures, Regex};

const MASK: &str = "[redacted]";

/// One of these is in every text that a pattern below would change, so most texts compile no pattern.
static HINTS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let hints = "passw pwd passphrase secret token key credential signature sig= auth bearer cookie :// ghp_ gho_ \
                 ghu_ ghs_ ghr_ github_pat_ glpat- glrt- glcbt- gldt- xox akia asia aiza ya29. sk- curl _live_ _test_5 npm_ \
                 pypi- hf_ dckr_ sg. eyj";
    AhoCorasick::builder().ascii_case_insensitive(true).build(hints.split(' ')).expect("the hints are few and short")
});

flakehost_plugin::patterns! {
    /// `-----BEGIN RSA PRIVATE KEY-----`, up to its last line or the end of a text that was cut.
    PRIVATE_KEY = r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|\z)";
    /// `ghp_` and 36 letters, and the like from other issuers.
    ISSUED_TOKEN = r"(?x-u)\b(?:
        gh[pousr]_\w{20,} | github_pat_\w{20,} | gl(?:pat|rt|cbt|dt)-[\w-]{20,} | xox[a-z]-[\w-]{10,}
        | A[KS]IA[0-9A-Z]{16}\b | AIza[\w-]{30,} | ya29\.[\w-]{20,} | sk-(?:ant|proj|svcacct|or)-[\w-]{16,} | sk-\w{32,}
        | [sr]k_(?:live_|test_5)[[:alnum:]]{16,} | (?:npm|hf)_[[:alnum:]]{32,} | pypi-AgE[\w-]{20,} | dckr_pat_[\w-]{20,}
        | SG\.[\w-]{20,}\.[\w-]{20,} | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})";
    /// `postgres://app:hunter2@db/app`, `https://0123456789abcdef0123@example.org`
    URL_CREDENTIAL = r#"://(?:[^ \n/:@"']*:([^ \n/"']+)|([A-Za-z0-9_-]{20,}))@"#;
    /// `https://hooks.slack.com/services/T0/B0/x`
    WEBHOOK = r"(?-u)(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]+)";
    /// `Authorization: Basic dXNlcjpwYXNz`, `Bearer 0123456789abcdef0123`, `Cookie: id=1`
    HEADER = r#"(?xi-u) authorization["']?\x20?[:=]>?\x20?["']?(?:bearer|basic|token)\x20([\w.~+/=-]{4,})
        | \bbearer\x20([\w.~+/=-]{20,}) | \bcookie["']?:\x20["']?[\w.-]+=([!\#-&(-:<-~]{8,})"#;
    /// `--password hunter2`, `curl -u me:hunter2`
    FLAG = r#"(?-u)(?:--[a-z-]*(?:password|token|secret|api-key) +["']?|\bcurl [ -~]{0,200}?(?:-u|--user) ["']?[\w.@-]+:)([!#%&(-,.-~][!#-&(-~]*)"#;
    /// `DB_PASSWORD=hunter2`, `"apiKey": "0123abcd"`, `?sig=0123abcd`
    ASSIGNMENT = r#"(?x)
        (?<key> (?i-u: passw(?:or)?d | _pwd | passphrase | secret(?:_key_base)? | token | credentials? | [?&]sig | [?&]key | [?&-]signature
            | _auth | (?:api|access|secret|private|account|license|encryption|signing|master)[_-]?key ))
        ["']? (?<sign> \x20?(?:=>|=|:)\x20? )
        (?: "(?<double>[^"\n]+)" | '(?<single>[^'\n]+)' | (?<bare>[^\x20\t\n"'&,;()<>\[\]{}=:][^\x20\t\n"'&,;()<>\[\]{}]*) )"#;
    /// `ada@example.org`, but not `lodash@4.17.21` or `icon@2x.png`
    EMAIL = r"(?-u)\b[\w.%+-]+@[A-Za-z][A-Za-z0-9-]*(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}\b";
    /// `/home/ada`, `/Users/ada`, `C:\Users\Ada King`
    HOME = r#"(?m)(^|[^A-Za-z0-9_.~-])(?:/(?:home|Users)/[^/ \n:"')]+|/root(?-u:\b)|[A-Za-z]:[\\/]+Users[\\/]+(?:[^\\/\n:"']+([\\/])|[^\\/ \n:"']+))"#;
}

/// The text with tokens, passwords, keys and the credentials in URLs replaced by `[redacted]`.
pub fn secrets(text: &str) -> Cow<'_, str> {
    if !HINTS.is_match(text) {
        return text.into();
    }
    let patterns = [&PRIVATE_KEY, &ISSUED_TOKEN, &URL_CREDENTIAL, &WEBHOOK, &HEADER, &FLAG];
    let text = patterns.iter().fold(text.into(), |text, pattern| mask(text, pattern, |_, _| true));
    mask(text, &ASSIGNMENT, assigns_secret)
}

/// The text without [`secrets`], e-mail addresses or the names of home folders: fit for a public bug report.
pub fn personal(text: &str) -> Cow<'_, str> {
    let text = mask(secrets(text), &EMAIL, |_, found| !found[0].starts_with("git@"));
    match HOME.replace_all(&text, "${1}~${2}") {
        Cow::Owned(changed) => changed.into(),
        Cow::Borrowed(_) => text,
    }
}

/// Masks the last group of each match that `wanted` accepts, or all of a match that has no group.
fn mask<'a>(text: Cow<'a, str>, pattern: &Regex, wanted: fn(&str, &Captures) -> bool) -> Cow<'a, str> {
    let (mut masked, mut done) = (String::new(), 0);
    let found = pattern.captures_iter(&text).filter(|found| wanted(&text, found));
    for secret in found.filter_map(|found| found.iter().flatten().last()) {
        masked.extend([&text[done..secret.start()], MASK]);
        done = secret.end();
    }
    if done == 0 { text } else { (masked + &text[done..]).into() }
}

/// Tells `TOKEN=f3a9c2` from `Unexpected token: EOF`, from `TOKEN=$TOKEN` and from a parameter in a test's id.
fn assigns_secret(text: &str, found: &Captures) -> bool {
    let (Some(key), Some(value)) = (found.name("key"), found.iter().flatten().last()) else { return false };
    let before = &text[text.ceil_char_boundary(key.start().saturating_sub(200))..key.start()];
    let word = before.rsplit(char::is_whitespace).next().unwrap_or_default();
    let in_test_id = word.contains("::")
        || (word.contains("Test") && word.contains('/'))
        || word.contains("test_") && word.contains('[');
    let value = value.as_str();
    let placeholder = value.starts_with(['$', '*', '%']) || value == MASK;
    let no_value =
        ["none", "null", "nil", "true", "false", "undefined"].iter().any(|word| value.eq_ignore_ascii_case(word));
    if in_test_id || placeholder || no_value {
        return false;
    }
    let key = key.as_str();
    let is_password = !key.eq_ignore_ascii_case("token");
    let is_setting = &found["sign"] == "=" && (is_password || word.ends_with(['_', '-', '?', '&']) || key == "TOKEN");
    let is_quoted = found.name("bare").is_none();
    let looks_random =
        value.len() >= 6 && value.contains(|c: char| c.is_ascii_digit()) && value.contains(char::is_alphabetic);
    is_setting || (is_quoted && is_password) || (!value.contains(' ') && (looks_random || value.len() >= 24))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_once() {
        let issued =
            ["ghp_", "glpat-", "sk-ant-", "npm_"].map(|prefix| format!("sent {prefix}{} twice", "a1".repeat(18)));
        let cases = [
            ("postgres://app:p@ss@db:5432/app", "postgres://app:[redacted]@db:5432/app"),
            ("DB_PASSWORD=swordfish make test", "DB_PASSWORD=[redacted] make test"),
            (r#"{"apiKey": "open sesame", "n": 1}"#, r#"{"apiKey": "[redacted]", "n": 1}"#),
            ("GET /a?sig=Zm9v&page=2", "GET /a?sig=[redacted]&page=2"),
            ("Authorization: Basic dXNlcjpwYXNz", "Authorization: Basic [redacted]"),
            ("login --password hunter2 -v", "login --password [redacted] -v"),
            ("curl -s -u me:hunter2 localhost", "curl -s -u me:[redacted] localhost"),
            ("token: 9f8e7d6c5b", "token: [redacted]"),
            ("a\n-----BEGIN PRIVATE KEY-----\nMIIE\n-----END PRIVATE KEY-----\nb", "a\n[redacted]\nb"),
        ];
        for (text, masked) in cases.into_iter().chain(issued.iter().map(|text| (&**text, "sent [redacted] twice"))) {
            assert_eq!(secrets(text), masked);
            assert_eq!(secrets(masked), masked);
        }
    }

    #[test]
    fn ordinary_text_is_not_copied() {
        for text in [
            "SyntaxError: Unexpected token: '}'",
            "assert token == 'abc123def'",
            "tests/test_login.py::test_check[password=short]",
            "TestAuth/token=expired1",
            "auth::token::tests::refresh2",
            "invalid password: must be longer",
            "API_TOKEN=$API_TOKEN deploy --token $T",
            "User(password=None)",
            "GET http://localhost:8080/@scope/a",
        ] {
            assert!(matches!(secrets(text), Cow::Borrowed(_)), "{text}");
        }
    }

    #[test]
    fn addresses_and_home_folders_are_personal() {
        let text = r"ada@example.org in /home/ada/app, C:\Users\Ada King\app, src/home/a.js and left-pad@1.3.0";
        assert_eq!(personal(text), r"[redacted] in ~/app, ~\app, src/home/a.js and left-pad@1.3.0");
    }
}
