//! Removes personal details, as well as secrets, from text that is about to be made public.

use std::borrow::Cow;

use regex::Captures;

flakehost_plugin::patterns! {
    /// `ada@example.org`, but not `lodash@4.17.21` or `icon@2x.png`
    EMAIL = r"(?-u)\b[\w.%+-]+@[A-Za-z][A-Za-z0-9-]*(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}\b";
    /// `/home/ada`, `/Users/ada`, `C:\Users\Ada King`
    HOME = r#"(?m)(^|[^A-Za-z0-9_.~-])(?:/(?:home|Users)/[^/ \n:"')]+|/root(?-u:\b)|[A-Za-z]:[\\/]+Users[\\/]+(?:[^\\/\n:"']+([\\/])|[^\\/ \n:"']+))"#;
}

/// The text with tokens, passwords, keys and the credentials in URLs replaced by `[redacted]`.
pub fn secrets(text: &str) -> Cow<'_, str> {
    flakehost_core::redact::secrets(text)
}

/// The text without [`secrets`], e-mail addresses or the names of home folders: fit for a public bug report.
pub fn personal(text: &str) -> Cow<'_, str> {
    let address = |found: &Captures| if found[0].starts_with("git@") { &found[0] } else { "[redacted]" }.to_owned();
    match HOME.replace_all(&EMAIL.replace_all(&secrets(text), address), "${1}~${2}") {
        changed if changed == text => text.into(),
        changed => changed.into_owned().into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_and_home_folders_are_personal() {
        let text = r"ada@example.org in /home/ada/app, C:\Users\Ada King\app, src/home/a.js and left-pad@1.3.0";
        assert_eq!(personal(text), r"[redacted] in ~/app, ~\app, src/home/a.js and left-pad@1.3.0");
    }
}
