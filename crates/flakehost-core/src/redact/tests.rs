//! What is masked, and what is not.

use super::*;

#[test]
fn secrets_are_masked_once() {
    let issued = ["ghp_", "glpat-", "sk-ant-", "npm_"].map(|prefix| format!("sent {prefix}{} twice", "a1".repeat(18)));
    let cases = [
        ("postgres://app:p@ss@db:5432/app", "postgres://app:[redacted]@db:5432/app"),
        ("DB_PASSWORD=swordfish make test", "DB_PASSWORD=[redacted] make test"),
        (r#"{"apiKey": "open sesame", "n": 1}"#, r#"{"apiKey": "[redacted]", "n": 1}"#),
        ("{'password': b'open sesame'}", "{'password': b'[redacted]'}"),
        (r#"Login { password: Some("sesame") }"#, r#"Login { password: Some("[redacted]") }"#),
        (r#""{\"secret\":\"sesame\"}""#, r#""{\"secret\":\"[redacted]\"}""#),
        ("GET /a?sig=Zm9v&page=2", "GET /a?sig=[redacted]&page=2"),
        ("Authorization: Basic dXNlcjpwYXNz", "Authorization: Basic [redacted]"),
        ("login --password hunter2 -v", "login --password [redacted] -v"),
        ("curl -s -u me:hunter2 localhost", "curl -s -u me:[redacted] localhost"),
        ("SECRET_KEY_BASE=abc npm_config__auth=abc", "SECRET_KEY_BASE=[redacted] npm_config__auth=[redacted]"),
        ("Cookie: id=0123456789", "Cookie: id=[redacted]"),
        ("MIIE\nAQAB\n-----END PRIVATE KEY-----\nb", "[redacted]\nb"),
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
fn ordinary_ids_keep_their_spelling() {
    for id in [
        "tests/test_login.py::test_check[password=short]",
        "tests/test_login.py::test_check[password=hunter2-token=expired1]",
        "TestAuth/token=expired1",
        "TestAuth/token=refresh_after_30_seconds_idle",
        "login.test.js > rejects password=short",
        "cli.test.js > accepts the --token flag",
        "api.test.js > sends Authorization: Bearer token",
        r#"Login.Rejects(user: "ada", password: "wrong")"#,
        "test_fetch[http://localhost:8080/a]",
    ] {
        assert!(matches!(name(id), Cow::Borrowed(_)), "{id}");
    }
}

#[test]
fn names_that_differ_in_a_secret_stay_apart_and_are_masked_once() {
    let templates = [
        "test_db[postgres://app:{}@db/app]",
        "test_login[password={}]",
        r"-t ^opens postgres:\/\/app:{}@db$",
        "api > sends Authorization: Basic {}",
        "DB_PASSWORD={} make test",
        "login --password {} -v",
        "test_push[ghp_{}0123456789abcdef]",
    ];
    for template in templates {
        let [a, b] = ["Sw0rdf1shA", "Sw0rdf1shB"].map(|secret| name(&template.replace("{}", secret)).into_owned());
        assert!(a != b && is_masked(&a) && !a.contains("Sw0rd"), "{a}");
        assert_eq!((name(&a), secrets(&a)), (a.as_str().into(), a.as_str().into()));
    }
}

#[test]
fn a_mask_never_changes_because_ledgers_and_quarantines_store_it() {
    assert_eq!(name("t[postgres://app:hunter2@db]"), "t[postgres://app:[redacted-1f576cc1]@db]");
}

#[test]
fn a_secret_that_a_limit_cuts_shows_at_most_its_issuer() {
    let secret = "Zq7Xw9".repeat(6);
    for (lead, end) in
        [("ghp_", ""), ("postgres://app:", "@db"), ("password=\"", "\""), ("Bearer ", ""), ("token: ", "")]
    {
        for shown in 1..secret.len() {
            let message = format!("{} {lead}{secret}{end}", "x".repeat(MESSAGE_LIMIT - 1 - lead.len() - shown));
            assert!(!secrets(cut(&message, MESSAGE_LIMIT)).contains('Z'), "{lead} and {shown} bytes");
        }
    }
}

#[test]
fn no_window_on_a_log_shows_a_part_of_a_secret() {
    let log = format!("{0} postgres://app:ZZZZZZZZZZZZ@db {0}", "x".repeat(MARGIN + 100));
    for bytes in (90..140).chain(MARGIN + 90..MARGIN + 140) {
        assert!(!(head(&log, bytes, |text| text) + &tail(&log, bytes, |text| text)).contains('Z'), "{bytes}");
    }
}

#[test]
fn json_stays_json() {
    let text = serde_json::json!({"a\\": "\"q\" é\nx://u:pw@h", "x://u:pw@h": [1, "token"]}).to_string();
    let value: serde_json::Value = serde_json::from_str(&Redacted::json(&text)).unwrap();
    let url = name("x://u:pw@h");
    assert_eq!(value, serde_json::json!({"a\\": format!("\"q\" é\n{url}"), &*url: [1, "token"]}));
}

#[test]
fn a_label_is_known_by_its_key_too() {
    assert!(is_masked(&label("password", "swordfish")) && is_masked(&label("db", "pg://u:pw@h")));
    assert_eq!((label("py", "3.12"), label("auth", "token")), ("3.12".into(), "token".into()));
}
