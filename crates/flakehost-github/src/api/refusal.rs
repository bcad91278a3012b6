//! What an unsuccessful reply means: wait and ask again, or tell the user what to change.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use ureq::http::HeaderMap;

/// A reply, read to its end.
pub(super) struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok().map(str::trim)
    }

    /// The next page's address. It is taken as it is: it may name the repository by number, or hold a cursor.
    pub fn next_page(&self) -> Option<String> {
        let mut links = self.header("link")?.split('<').filter_map(|link| link.split_once('>'));
        links.find(|(_, parameters)| parameters.contains("rel=\"next\"")).map(|(url, _)| url.to_owned())
    }

    /// GitHub's own explanation. Other bodies, such as the storage host's, may quote a signed address.
    pub fn message(&self) -> String {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let details = body["errors"].as_array().into_iter().flatten();
        let details = details.filter_map(|error| error["message"].as_str().or(error["code"].as_str()));
        let message = body["message"].as_str().into_iter().chain(details).collect::<Vec<_>>().join(": ");
        flakehost_plugin::text::cut(&message, 300).replace(char::is_control, " ")
    }

    /// How long a rate limit asks us to wait, having waited `waits` times already. A 403 is often no rate limit.
    pub fn rate_limit(&self, waits: u32, now: Timestamp) -> Option<Duration> {
        if !matches!(self.status, 403 | 429) {
            return None;
        }
        let number = |name| self.header(name)?.parse::<u64>().ok();
        let until_reset = || {
            let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0))?;
            // The server's clock, where it gives one, because ours may be wrong.
            let date = self.header("date").and_then(|date| jiff::fmt::rfc2822::parse(date).ok());
            let now = date.map_or(now, |date| date.timestamp());
            Some(reset.saturating_sub(now.as_second().unsigned_abs()).saturating_add(1))
        };
        let unexplained = || {
            let message = self.message().to_lowercase();
            (self.status == 429 || message.contains("rate limit") || message.contains("abuse")).then(|| 60 << waits)
        };
        number("retry-after").or_else(until_reset).or_else(unexplained).map(Duration::from_secs)
    }
}

/// An error status from GitHub. Find one in an error with [`Refused::status_of`].
#[derive(Debug)]
pub struct Refused {
    pub(super) request: String,
    pub(super) status: u16,
    pub(super) message: String,
    /// From `X-Accepted-GitHub-Permissions`.
    pub(super) needs: Option<String>,
}

impl Refused {
    /// The HTTP status behind an error, if it is a refusal.
    pub fn status_of(error: &anyhow::Error) -> Option<u16> {
        error.downcast_ref::<Self>().map(|refused| refused.status)
    }
}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "GitHub answered {} to {}", self.status, self.request)?;
        if !self.message.is_empty() {
            write!(f, " ({})", self.message)?;
        }
        match (self.status, &self.needs) {
            (401, _) => write!(
                f,
                "; set GH_TOKEN to a valid token (GH_ENTERPRISE_TOKEN for Enterprise), or run `gh auth login`"
            ),
            (403, Some(needs)) if self.message.contains("not accessible") => {
                write!(f, "; the token needs the permission `{}`", needs.replace('=', ": "))
            }
            _ => Ok(()),
        }
    }
}

impl std::error::Error for Refused {}

/// A rate limit lasts longer than the longest allowed wait, so no other request will succeed either.
#[derive(Debug)]
pub struct GaveUp(pub(super) Duration);

impl fmt::Display for GaveUp {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let seconds = self.0.as_secs();
        write!(f, "GitHub's rate limit asks for a wait of {seconds} s; run this again later, or raise --max-wait")
    }
}

impl std::error::Error for GaveUp {}

/// A result in which these statuses mean that there is nothing.
pub(super) fn unless<T>(statuses: &[u16], result: anyhow::Result<T>) -> anyhow::Result<Option<T>> {
    match result {
        Err(error) if Refused::status_of(&error).is_some_and(|status| statuses.contains(&status)) => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(status: u16, headers: &[(&'static str, &str)], message: &str) -> Reply {
        let headers = headers.iter().map(|&(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        Reply { status, headers, body: serde_json::json!({ "message": message }).to_string().into() }
    }

    #[test]
    fn each_limit_sets_its_own_wait_and_a_missing_permission_sets_none() {
        let now = Timestamp::from_second(1000).unwrap();
        let wait = |reply: Reply, waits| reply.rate_limit(waits, now).map(|wait| wait.as_secs());
        let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1100")];
        let unspent = [("x-ratelimit-remaining", "9"), ("x-ratelimit-reset", "1100")];
        assert_eq!(wait(reply(429, &[("retry-after", "7"), spent[0], spent[1]], ""), 0), Some(7));
        assert_eq!(wait(reply(403, &spent, ""), 0), Some(101));
        assert_eq!(wait(reply(403, &[spent[0], spent[1], ("date", "Thu, 01 Jan 1970 00:18:00 GMT")], ""), 0), Some(21));
        assert_eq!(wait(reply(403, &unspent, "You have exceeded a secondary rate limit"), 2), Some(240));
        assert_eq!(wait(reply(403, &unspent, "Resource not accessible by integration"), 0), None);
    }

    #[test]
    fn the_next_page_is_found_among_the_links() {
        let link = r#"<https://x/1?page=1>; rel="prev", <https://x/1?labels=a,b&after=c>; rel="next""#;
        assert_eq!(reply(200, &[("link", link)], "").next_page().unwrap(), "https://x/1?labels=a,b&after=c");
        assert_eq!(reply(200, &[], "").next_page(), None);
    }
}
