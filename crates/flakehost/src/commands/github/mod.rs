//! What the commands that talk to GitHub share: their options, and the repository that they are about.

pub mod team;

use std::env;
use std::time::Duration;

use anyhow::{Context as _, Result};
use flakehost_core::History;
use flakehost_github::Inspector;
use flakehost_github::api::{ApiUrl, Cache, Client, Repo, RepoName, RunAddress, Settings, Token, remotes};
use flakehost_github::scan::{self, Evidence, Scope};
use indicatif::{ProgressBar, ProgressStyle};
use jiff::{SignedDuration, Timestamp};

use crate::context::Context;
use crate::{output, values};

#[derive(clap::Args)]
#[command(next_help_heading = "GitHub")]
pub struct Connection {
    /// The API's address; for GitHub Enterprise, https://HOST/api/v3 or https://api.NAME.ghe.com
    #[arg(long, env = "GITHUB_API_URL", hide_env_values = true, value_name = "URL", default_value = ApiUrl::GITHUB_COM)]
    api_url: String,
    /// Neither read nor write the cache, as FLAKEHOST_CACHE=off does
    #[arg(long)]
    no_cache: bool,
    /// Give up when a rate limit asks for a longer wait than this
    #[arg(long, value_name = "TIME", default_value = "65m", value_parser = values::parse_duration)]
    max_wait: Duration,
    /// The name that the token writes under, when it is a GitHub App's
    #[arg(long, env = "FLAKEHOST_LOGIN", value_name = "NAME")]
    login: Option<String>,
}

/// An open repository.
pub struct GitHub {
    pub repo: Repo,
    /// The name that it was asked for by, which may be a former one.
    asked: RepoName,
    /// The checkout's remotes, by name.
    remotes: Vec<(String, RepoName)>,
}

impl Connection {
    /// Opens the repository named; else the one of this Actions job; else the checkout's.
    pub fn open(&self, context: &Context, name: Option<&RepoName>) -> Result<GitHub> {
        self.open_with(context, name, |message| output::warn(message))
    }

    /// Opens a repository, with another way to show the client's warnings.
    pub fn open_with(&self, context: &Context, name: Option<&RepoName>, warn: fn(&str)) -> Result<GitHub> {
        // Parsed here because clap would quote a bad value, password and all.
        let api_url: ApiUrl = self.api_url.parse().context("bad --api-url or GITHUB_API_URL")?;
        let remotes = remotes(&context.dir);
        let of_job = || env::var("GITHUB_REPOSITORY").ok()?.parse().ok();
        let asked = name.cloned().or_else(of_job).or_else(|| remotes.first().map(|(_, name)| name.clone()));
        let asked = asked.context("cannot tell which repository is meant: name it as OWNER/REPO (with --repo beside a run's id), or run this in a checkout that has a remote")?;
        api_url.check_serves(&asked)?;
        let cache = if self.no_cache { Ok(Cache::default()) } else { Cache::of_user() };
        let cache = cache.inspect_err(|error| warn(&format!("cannot use the cache folder (FLAKEHOST_CACHE): {error}")));
        let (token, cache, max_wait) = (Token::find(&api_url)?, cache.unwrap_or_default(), self.max_wait);
        let client = Client::new(Settings { api_url, token, cache, max_wait, warn: Box::new(warn) });
        let mut repo = Repo::open(client, &asked)?;
        if let Some(login) = self.login.as_deref().filter(|login| !login.is_empty()) {
            repo.set_login(login);
        }
        Ok(GitHub { repo, asked, remotes })
    }
}

/// The repository that a run is in: the one in its address, which `--repo` must not contradict.
pub fn repository_of<'a>(run: Option<&'a RunAddress>, flag: Option<&'a RepoName>) -> Result<Option<&'a RepoName>> {
    match (run.and_then(|run| run.repo.as_ref()), flag) {
        (Some(own), Some(flag)) if !own.is(&flag.to_string()) => {
            anyhow::bail!("the run is in {own}, but --repo says {flag}")
        }
        (own, flag) => Ok(own.or(flag)),
    }
}

/// The time this many days ago.
pub fn days_ago(days: u32) -> Result<Timestamp> {
    Ok(Timestamp::now().saturating_sub(SignedDuration::from_hours(i64::from(days) * 24))?)
}

impl GitHub {
    /// Whether a name is this repository's.
    pub fn is(&self, name: &str) -> bool {
        self.asked.is(name) || self.repo.info.full_name.eq_ignore_ascii_case(name)
    }

    pub fn remote_names(&self) -> impl Iterator<Item = &RepoName> {
        self.remotes.iter().map(|(_, name)| name)
    }

    /// Whether the working directory belongs to another repository, whose ledger and config have no bearing.
    fn is_elsewhere(&self) -> bool {
        !self.remotes.is_empty() && !self.remote_names().any(|name| self.is(&name.to_string()))
    }

    /// Whether the context's ledger is the place for this repository's evidence.
    pub fn owns_ledger(&self, context: &Context) -> bool {
        context.globals.ledger.is_some() || !self.is_elsewhere()
    }

    /// What the ledger knows, without the CI runs of other repositories.
    pub fn history(&self, context: &Context) -> Result<History> {
        let mut history = if self.owns_ledger(context) { context.history()? } else { History::default() };
        history.retain(|run| run.ci.as_ref().is_none_or(|job| self.is(&job.repository)));
        Ok(history)
    }
}

/// Scans, with a progress bar on a terminal.
pub fn collect(inspector: &Inspector, scope: &Scope, bar: ProgressBar) -> Result<Evidence> {
    bar.set_style(ProgressStyle::with_template("reading runs {bar:30} {pos}/{len}")?);
    let evidence = scan::collect(inspector, scope, |done, all| {
        bar.set_length(all as u64);
        bar.set_position(done as u64);
    });
    bar.finish_and_clear();
    evidence.context("the scan stopped; the next one starts from what is in the cache")
}
