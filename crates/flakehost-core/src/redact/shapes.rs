//! The shapes by which a secret is recognised.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::{Captures, Regex};

/// One of these is in every text that a pattern below would change, so most texts compile no pattern.
pub static HINTS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let whole = "private key|bearer |curl |://|:\\/|ghp_|gho_|ghu_|ghs_|ghr_|github_pat_|glpat-|glrt-|glcbt-|gldt-|xox|\
                 akia|asia|aiza|ya29.|sk-|k_live_|k_test_5|npm_|pypi-|hf_|dckr_|sg.|eyj|/services/|/webhooks/";
    // Such a word counts only with a value after it, so `test_password_reset` costs one scan and no more.
    let keys = "password passwd _pwd passphrase secret _base token key credential credentials signature sig auth \
                authorization cookie";
    let keys = keys.split(' ').flat_map(|key| ["=", ":", " ", "\"", "'", "\\"].map(|next| format!("{key}{next}")));
    let hints = whole.split('|').map(str::to_owned).chain(keys);
    let mut builder = AhoCorasick::builder();
    builder.ascii_case_insensitive(true).kind(Some(AhoCorasickKind::DFA)).build(hints).expect("the hints are short")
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
    /// `postgres://app:hunter2@db/app`, `https://0123456789abcdef0123@example.org`, also with escaped slashes
    URL_CREDENTIAL = r#":(?://|\\/\\/)(?:[^ \n/:@"']*:([^ \n/"']+)|([A-Za-z0-9_-]{20,}))@"#;
    /// `https://hooks.slack.com/services/T0/B0/x`
    WEBHOOK = r"(?-u)(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]+)";
    /// `Authorization: Basic dXNlcjpwYXNz`, `Bearer 0123456789abcdef0123`, `Cookie: id=1`
    HEADER = r#"(?xi-u) authorization["']?\x20?[:=]>?\x20?["']?(?:bearer|basic|token)\x20([\w.~+/=-]{4,})
        | \bbearer\x20([\w.~+/=-]{20,}) | \bcookie["']?:\x20["']?[\w.-]+=([!\#-&(-:<-~]{8,})"#;
    /// `--password hunter2`, `curl -u me:hunter2`
    FLAG = r#"(?-u)(?:--[a-z-]*(?:password|token|secret|api-key) +["']?|\bcurl [ -~]{0,200}?(?:-u|--user) ["']?[\w.@-]+:)([!#%&(-,.-~][!#-&(-~]*)"#;
    /// `DB_PASSWORD=hunter2`, `"apiKey": "0123abcd"`, `?sig=0123abcd`, `password: Some(b"hunter2")`, `\"secret\":\"x\"`
    ASSIGNMENT = r#"(?x)
        (?<key> (?i-u: passw(?:or)?d | _pwd | passphrase | secret(?:_key_base)? | token | credentials? | [?&]sig | [?&]key | [?&-]signature
            | _auth | (?:api|access|secret|private|account|license|encryption|signing|master)[_-]?key ))
        (?:\\?["'])? (?<sign> \x20?(?:=>|=|:)\x20? )
        (?: (?:[A-Za-z]+\()? [bBrRuU]{0,2} (?: "(?<double>[^"\n]+)" | '(?<single>[^'\n]+)' | \\["'](?<escaped>[^"'\n]+)\\["'] )
        | (?<bare>[^\x20\t\n"'&,;()<>\[\]{}=:][^\x20\t\n"'&,;()<>\[\]{}]*) )"#;
    /// The last lines of a private key whose first line was cut off.
    PRIVATE_KEY_END = r"\A(?:[ \t]*[A-Za-z0-9+/=]*\r?\n)+[ \t]*-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----";
    /// `ghp_a1b2`, `postgres://app:hun` or `Bearer a1b2c3d4`, at the end of a text
    CUT_TOKEN = r#"(?x)(?:
        (?-u: \b( (?: gh[pousr]_ | github_pat_ | gl(?:pat|rt|cbt|dt)- | xox[a-z]- | A[KS]IA | AIza | ya29\. | eyJ | SG\.
            | sk-(?:ant|proj|svcacct|or)- | [sr]k_(?:live_|test_5) | pypi-AgE | dckr_pat_ ) [\w.-]+
            | (?:npm_|hf_|sk-) [[:alnum:]]{12,} ))
        | ://[^\x20\n/:@"'\[]*: ([0-9]*[A-Za-z][^\x20\n/@"']*)
        | (?-u:\b)Bearer\x20([a-z]*[A-Z0-9][A-Za-z0-9_.~+/=-]*) )\z"#;
    /// `password="hun`, `token: f3a` or `://app:1`, at the end of a text
    CUT_VALUE = r#"(?x)(?:
        (?i-u: passw(?:or)?d | _pwd | passphrase | secret | token | credentials? | signature | sig | _auth | key )
            ["']? \x20?(?:=>|=|:)\x20? (?: (?:[A-Za-z]+\()? [bBrRuU]{0,2} \\?["']([^"'\n]+) | ([^\x20\t\n"']+) )
        | (?i-u:bearer)\x20([^\x20\t\n"']+) | ://(?:[^\x20\n/:@"']*:)?([^\x20\n/@"']+) )\z"#;
}

/// A pattern, and the test that a match must also pass. The secret is the match's last group, or else all of it.
pub type Shape = (&'static LazyLock<Regex>, fn(&str, &Captures) -> bool);

/// What is a secret wherever it stands.
pub static CERTAIN: [Shape; 5] =
    [(&PRIVATE_KEY, any), (&PRIVATE_KEY_END, any), (&ISSUED_TOKEN, any), (&URL_CREDENTIAL, any), (&WEBHOOK, any)];
/// What is a secret in a message, a log or a command line.
pub static IN_MESSAGES: [Shape; 3] =
    [(&HEADER, any), (&FLAG, any), (&ASSIGNMENT, |text, found| assigns_secret(text, found) || looks_generated(found))];
/// What is a secret even in a test's id, where `rejects password=short` and `accepts --token flag` are ordinary.
pub static IN_NAMES: [Shape; 3] = [
    (&HEADER, is_no_word),
    (&FLAG, is_no_word),
    (&ASSIGNMENT, |text, found| {
        looks_generated(found) || (is_variable_or_flag(text, found) && assigns_secret(text, found))
    }),
];
/// The start of a secret, in a text that a length limit may have cut.
pub static MAYBE_CUT: Shape = (&CUT_TOKEN, any);
/// The same, in a text that surely was cut.
pub static SURELY_CUT: Shape = (&CUT_VALUE, any);

fn any(_: &str, _: &Captures) -> bool {
    true
}

fn value<'a>(found: &Captures<'a>) -> &'a str {
    found.iter().flatten().last().map_or("", |value| value.as_str())
}

fn is_placeholder(value: &str) -> bool {
    value.starts_with(['$', '*', '%'])
}

fn is_no_word(_: &str, found: &Captures) -> bool {
    value(found).chars().skip(1).any(|c| c.is_ascii_digit() || c.is_ascii_uppercase())
}

/// Tells `Sw0rdf1sh`, `9f8e7d6c5b4a3210` and a UUID from `short`, `expired1` and `expired-after-30-days`.
fn looks_generated(found: &Captures) -> bool {
    let is_random = |word: &str| {
        let has = |class: fn(&u8) -> bool| word.as_bytes().iter().any(class);
        let shortest = if has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase) { 8 } else { 16 };
        word.len() >= shortest && has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic)
    };
    let value = value(found);
    let is_uuid = value.len() == 36 && value.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    let has_random_word = value.split(['-', '_', '.', '/', ':', '=']).any(is_random);
    !is_placeholder(value) && !value.contains(' ') && (is_uuid || has_random_word)
}

/// Whether an assignment is like `DB_PASSWORD=x` or `--password=x`.
fn is_variable_or_flag(text: &str, found: &Captures) -> bool {
    found.name("key").is_some_and(|key| {
        let is_variable = !key.as_str().contains(|c: char| c.is_ascii_lowercase());
        &found["sign"] == "=" && (is_variable || word_before(text, key.start()).starts_with('-'))
    })
}

/// The part of a word that comes before `at`.
fn word_before(text: &str, at: usize) -> &str {
    let before = &text[text.ceil_char_boundary(at.saturating_sub(200))..at];
    before.rsplit(char::is_whitespace).next().unwrap_or_default()
}

/// Tells `TOKEN=f3a9c2` from `Unexpected token: EOF`, from `TOKEN=$TOKEN` and from a parameter in a test's id.
fn assigns_secret(text: &str, found: &Captures) -> bool {
    let (Some(key), Some(value)) = (found.name("key"), found.iter().flatten().last()) else { return false };
    let word = word_before(text, key.start());
    let in_test_id = word.contains("::")
        || (word.contains("Test") && word.contains('/'))
        || word.contains("test_") && word.contains('[');
    let value = value.as_str();
    let no_value =
        ["none", "null", "nil", "true", "false", "undefined"].iter().any(|word| value.eq_ignore_ascii_case(word));
    if in_test_id || is_placeholder(value) || no_value {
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
