//! The API's address, and the ways to name a repository or a run.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;
use std::sync::LazyLock;

use anyhow::{Context, Error, Result, bail, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use ureq::http::Uri;

/// `acme/shop`, `https://github.com/acme/shop.git`, `git@github.com:acme/shop.git`, `ssh://git@host:22/acme/shop`
static REPOSITORY: LazyLock<Regex> = LazyLock::new(|| {
    let host = r"(?:[a-z+]+://(?:[^@/]*@)?(?<url>[^/:]+)(?::\d+)?/|(?:[^@/]*@)?(?<scp>[^/:]+):)?";
    Regex::new(&format!(r"^{host}(?<name>[A-Za-z0-9_][A-Za-z0-9_.-]*/[A-Za-z0-9_.-]+?)(?:\.git)?/?$")).unwrap()
});
/// `https://github.com/acme/shop/actions/runs/123/attempts/2?pr=7`
static RUN_URL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?<repo>.+)/actions/runs/(?<id>\d+)(?:/attempts/(?<attempt>\d+))?(?:[/?#].*)?$").unwrap()
});

const SERVER_PATH: &str = "/api/v3";

/// The API's base address: `https://api.github.com`, `https://api.NAME.ghe.com` or `https://HOST/api/v3`.
#[derive(Debug, Clone, PartialEq)]
pub struct ApiUrl {
    base: String,
    origin: Origin,
}

impl ApiUrl {
    pub const GITHUB_COM: &str = "https://api.github.com";

    pub(super) fn join(&self, path: &str) -> String {
        format!("{}{path}", self.base)
    }

    pub(super) fn origin(&self) -> &Origin {
        &self.origin
    }

    /// The host of the web pages and git remotes that go with this API.
    pub fn web_host(&self) -> &str {
        let host = &self.origin.host;
        host.strip_prefix("api.").filter(|_| !self.base.ends_with(SERVER_PATH)).unwrap_or(host)
    }

    /// Refuses a repository that lives on another server than github.com while the address is github.com's: one of
    /// the same name there would be somebody else's. A host in a URL never chooses where the token goes.
    pub fn check_serves(&self, repo: &RepoName) -> Result<()> {
        // `work` and `github.com-work` are aliases in the user's SSH settings.
        let is_alias = |host: &str| !host.strip_prefix("github.com").unwrap_or(host).contains('.');
        let foreign = repo.host.as_deref().filter(|host| !is_alias(host) && !host.ends_with(".github.com"));
        match foreign {
            Some(host) if self.base == Self::GITHUB_COM => {
                let api = hosted_api(host).unwrap_or_else(|| format!("https://{host}{SERVER_PATH}"));
                bail!("{repo} is on {host}, not github.com; for GitHub Enterprise, pass --api-url {api}")
            }
            _ => Ok(()),
        }
    }
}

impl FromStr for ApiUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let base = text.trim().trim_end_matches('/');
        let base = if base.is_empty() { Self::GITHUB_COM } else { base };
        let origin = Origin::of(base).context("expected an address such as https://HOST/api/v3")?;
        ensure!(!base.contains(['@', '?', '#']), "the API address cannot hold a password or a query");
        ensure!(origin.is_private(), "the API address must use https, or the token would be sent in the clear");
        match hosted_api(&origin.host).filter(|api| api != base) {
            Some(api) => api.parse(),
            None => Ok(Self { base: base.to_owned(), origin }),
        }
    }
}

/// The API of a site that GitHub itself hosts. It has a host of its own, where Enterprise Server's has a path.
fn hosted_api(host: &str) -> Option<String> {
    let site = host.strip_prefix("api.").filter(|site| *site != "ghe.com").unwrap_or(host);
    (site == "github.com" || site.ends_with(".ghe.com")).then(|| format!("https://api.{site}"))
}

/// The scheme, host and port of a URL. The token goes to one origin only.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Origin {
    tls: bool,
    host: String,
    port: u16,
}

impl Origin {
    pub fn of(url: &str) -> Option<Self> {
        let uri: Uri = url.parse().ok()?;
        let (tls, usual_port) = match uri.scheme_str()? {
            "https" => (true, 443),
            "http" => (false, 80),
            _ => return None,
        };
        Some(Self { tls, host: uri.host()?.to_ascii_lowercase(), port: uri.port_u16().unwrap_or(usual_port) })
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    pub fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }

    /// Whether requests are encrypted, or stay on this machine.
    pub fn is_private(&self) -> bool {
        self.tls || self.is_loopback()
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}://{}:{}", if self.tls { "https" } else { "http" }, self.host, self.port)
    }
}

/// `OWNER/REPO`, read from that form, a web address or a git remote.
#[derive(Debug, Clone, PartialEq)]
pub struct RepoName {
    name: String,
    host: Option<String>,
}

impl RepoName {
    /// Whether this is the repository of that `OWNER/REPO`. GitHub ignores letter case.
    pub fn is(&self, full_name: &str) -> bool {
        self.name.eq_ignore_ascii_case(full_name)
    }
}

impl FromStr for RepoName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // The text is left out of the error, because a remote's address can hold a password.
        let found =
            REPOSITORY.captures(text.trim()).filter(|found| !found["name"].trim_end_matches('.').ends_with('/'));
        let found = found.context("expected OWNER/REPO, or a repository's address")?;
        let host = found.name("url").or(found.name("scp")).map(|host| host.as_str().to_ascii_lowercase());
        Ok(Self { name: found["name"].to_owned(), host })
    }
}

impl fmt::Display for RepoName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// A run as the user named it: its id, or the address of its page or of one of its jobs.
#[derive(Debug, Clone, PartialEq)]
pub struct RunAddress {
    pub repo: Option<RepoName>,
    pub id: u64,
    pub attempt: Option<u32>,
}

impl FromStr for RunAddress {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Ok(id) = text.trim().parse() {
            return Ok(Self { repo: None, id, attempt: None });
        }
        let expected = "expected a run's id, or its address (https://github.com/OWNER/REPO/actions/runs/ID)";
        let found = RUN_URL.captures(text.trim()).context(expected)?;
        let attempt = found.name("attempt").map(|attempt| attempt.as_str().parse()).transpose().context(expected)?;
        Ok(Self { repo: Some(found["repo"].parse()?), id: found["id"].parse().context(expected)?, attempt })
    }
}

/// Text as one path segment or query value.
pub(super) fn escape(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_is_read_from_any_form_of_remote() {
        for text in [
            "acme/shop.js",
            "https://github.com/acme/shop.js/",
            "https://user:secret@github.com/acme/shop.js.git",
            "git@github.com:acme/shop.js.git",
            "ssh://git@ssh.github.com:443/acme/shop.js",
        ] {
            assert_eq!(text.parse::<RepoName>().unwrap().to_string(), "acme/shop.js", "{text}");
        }
        for text in ["shop", "acme/..", "../shop", "acme/shop?x=1", "a/b/c", "/srv/git/shop.git"] {
            assert!(text.parse::<RepoName>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_run_is_read_from_the_address_of_any_of_its_pages() {
        let read = |tail: &str| {
            let run: RunAddress = format!("https://github.com/acme/shop/actions/runs/{tail}").parse().unwrap();
            (run.repo.unwrap().to_string(), run.id, run.attempt)
        };
        assert_eq!(read("9000000001/job/5?pr=7"), ("acme/shop".into(), 9_000_000_001, None));
        assert_eq!(read("7/attempts/2#summary"), ("acme/shop".into(), 7, Some(2)));
        assert!("https://github.com/acme/shop/pull/7".parse::<RunAddress>().is_err());
    }

    #[test]
    fn an_address_keeps_its_path_and_must_be_encrypted() {
        let api: ApiUrl = "https://git.example.com/api/v3/".parse().unwrap();
        assert_eq!(api.join("/user"), "https://git.example.com/api/v3/user");
        assert!("http://git.example.com/api/v3".parse::<ApiUrl>().is_err());
        assert!("http://127.0.0.1:8080".parse::<ApiUrl>().is_ok());
    }

    #[test]
    fn an_enterprise_repository_is_not_looked_up_on_github_com() {
        let public: ApiUrl = ApiUrl::GITHUB_COM.parse().unwrap();
        assert!(public.check_serves(&"git@git.example.com:acme/shop".parse().unwrap()).is_err());
        assert!(public.check_serves(&"git@github.com:acme/shop".parse().unwrap()).is_ok());
        assert!(public.check_serves(&"git@github.com-work:acme/shop".parse().unwrap()).is_ok());
        for (host, api) in [
            ("github.company.example", "https://github.company.example/api/v3"),
            ("acme.ghe.com", "https://api.acme.ghe.com"),
        ] {
            let refusal = public.check_serves(&format!("git@{host}:acme/shop").parse().unwrap()).unwrap_err();
            assert!(refusal.to_string().ends_with(&format!("--api-url {api}")), "{refusal}");
        }
    }

    #[test]
    fn each_kind_of_server_has_its_api_and_its_web_host() {
        for (given, base, web_host) in [
            ("", "https://api.github.com", "github.com"),
            ("https://GitHub.com/", "https://api.github.com", "github.com"),
            ("https://api.acme.ghe.com", "https://api.acme.ghe.com", "acme.ghe.com"),
            ("https://acme.ghe.com/api/v3", "https://api.acme.ghe.com", "acme.ghe.com"),
            ("https://api.example.com/api/v3", "https://api.example.com/api/v3", "api.example.com"),
        ] {
            let api: ApiUrl = given.parse().unwrap();
            assert_eq!((&*api.join(""), api.web_host()), (base, web_host));
        }
    }
}
