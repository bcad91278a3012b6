//! Which token goes to which server. One that was issued by another server is never sent.

use std::env;
use std::process::{Command, Stdio};
use std::str::FromStr;

use anyhow::{Error, Result, ensure};

use super::address::{ApiUrl, Origin};

/// These hold a token of github.com, or in an Actions job one of that job's server.
const USUAL: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];
const ENTERPRISE: [&str; 2] = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];

/// A credential. It has no `Debug` or `Display`, so that it cannot be printed by mistake.
pub struct Token(pub(super) String);

impl Token {
    /// The token for this API's host: from the environment, or else what `gh auth token` holds.
    pub fn find(api: &ApiUrl) -> Result<Option<Self>> {
        let tidy = |text: String| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let variable = |name: &str| env::var(name).ok().and_then(tidy);
        let from_gh = || {
            let mut gh = Command::new("gh");
            // It would answer with one of these, by rules of its own.
            USUAL.iter().for_each(|name| _ = gh.env_remove(name));
            let output = gh.args(["auth", "token", "--hostname", api.web_host()]).stdin(Stdio::null()).output().ok()?;
            output.status.success().then(|| String::from_utf8(output.stdout).ok())?.and_then(tidy)
        };
        let from_env = variables_for(api, &variable).into_iter().find_map(variable);
        from_env.or_else(from_gh).map(|token| token.parse()).transpose()
    }
}

/// The variables that may hold this API's token, in order.
fn variables_for(api: &ApiUrl, variable: &dyn Fn(&str) -> Option<String>) -> Vec<&'static str> {
    let host = api.web_host();
    let in_job = variable("GITHUB_ACTIONS").is_some_and(|value| value == "true");
    let is_jobs_server = variable("GITHUB_SERVER_URL")
        .filter(|_| in_job)
        .map(|url| Origin::of(&url).is_some_and(|server| server.host() == host));
    if host == "github.com" {
        return if is_jobs_server == Some(false) { vec![USUAL[0]] } else { USUAL.into() };
    }
    // That is how `gh` is told that the usual variables are for a site on ghe.com.
    let is_named =
        host.ends_with(".ghe.com") && variable("GH_HOST").is_some_and(|name| name.eq_ignore_ascii_case(host));
    let takes_usual = is_jobs_server == Some(true) || is_named || api.origin().is_loopback();
    ENTERPRISE.into_iter().chain(USUAL.into_iter().filter(|_| takes_usual)).collect()
}

impl FromStr for Token {
    type Err = Error;

    fn from_str(token: &str) -> Result<Self> {
        let sound = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(
            sound,
            "the GitHub token holds a space or a line break; check GH_TOKEN, GITHUB_TOKEN and GH_ENTERPRISE_TOKEN"
        );
        Ok(Self(token.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SERVER: &str = "https://git.example.com/api/v3";
    const CLOUD: &str = "https://api.acme.ghe.com";

    fn variables(api: &str, set: &[(&str, &str)]) -> Vec<&'static str> {
        let variable = |name: &str| set.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).into());
        variables_for(&api.parse().unwrap(), &variable)
    }

    fn job(server: &str) -> [(&str, &str); 2] {
        [("GITHUB_ACTIONS", "true"), ("GITHUB_SERVER_URL", server)]
    }

    #[test]
    fn a_token_is_not_sent_to_a_server_that_did_not_issue_it() {
        assert_eq!(variables(ApiUrl::GITHUB_COM, &[]), USUAL);
        assert_eq!(variables(ApiUrl::GITHUB_COM, &job("https://git.example.com")), ["GH_TOKEN"]);
        for api in [SERVER, CLOUD, "https://api.github.com.example.com"] {
            assert_eq!(variables(api, &[("GITHUB_API_URL", api), ("GH_HOST", "git.example.com")]), ENTERPRISE);
            assert_eq!(variables(api, &job("https://github.com")), ENTERPRISE);
        }
    }

    #[test]
    fn the_usual_variables_count_where_they_are_known_to_be_the_server_s_own() {
        let all = [ENTERPRISE, USUAL].concat();
        assert_eq!(variables(SERVER, &job("https://git.example.com")), all);
        assert_eq!(variables(CLOUD, &job("https://acme.ghe.com")), all);
        assert_eq!(variables(CLOUD, &[("GH_HOST", "acme.ghe.com")]), all);
    }
}
