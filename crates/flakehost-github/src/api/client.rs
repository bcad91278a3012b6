//! Requests, one at a time as GitHub advises: redirects, retries, rate limits, ETags and pages.

use std::cell::Cell;
use std::collections::HashSet;
use std::io::Read;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use ureq::http::{self, Method};
use ureq::tls::{RootCerts, TlsConfig};

use super::address::{ApiUrl, Origin};
use super::cache::Cache;
use super::refusal::{GaveUp, Refused, Reply};
use super::token::Token;

/// The most that one reply may hold, after decompression.
pub(super) const DOWNLOAD_LIMIT: u64 = 512 << 20;
const REDIRECTS: usize = 5;
const RETRIES: u32 = 4;
const RATE_LIMIT_WAITS: u32 = 5;
const BETWEEN_WRITES: Duration = Duration::from_secs(1);

pub struct Settings {
    pub api_url: ApiUrl,
    pub token: Option<Token>,
    pub cache: Cache,
    /// The longest single wait for a rate limit.
    pub max_wait: Duration,
    /// Shows the user a wait, a retry or something that was left out.
    pub warn: Box<dyn Fn(&str)>,
}

pub struct Client {
    settings: Settings,
    agent: ureq::Agent,
    last_write: Cell<Option<Instant>>,
}

struct Request<'a> {
    method: Method,
    url: &'a str,
    body: Option<&'a Value>,
    etag: Option<&'a str>,
}

/// A page as the cache keeps it. A 304 need not repeat the link to the next one.
#[derive(Serialize, Deserialize)]
struct Page<T> {
    etag: Option<String>,
    next: Option<String>,
    content: T,
}

/// A fault of the network or the server, after which a write may or may not have happened.
#[derive(Debug)]
struct Unanswered(String);

impl std::fmt::Display for Unanswered {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unanswered {}

impl Client {
    pub fn new(settings: Settings) -> Self {
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds wherever a C compiler does")]
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let mut config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("flakehost/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(Duration::from_secs(15)))
            .timeout_recv_response(Some(Duration::from_secs(30)))
            .timeout_per_read(Some(Duration::from_secs(30)))
            .timeout_global(Some(Duration::from_secs(600)));
        if settings.api_url.origin().is_loopback() {
            config = config.proxy(None);
        }
        Self { settings, agent: config.build().new_agent(), last_write: Cell::new(None) }
    }

    pub(crate) fn cache(&self) -> &Cache {
        &self.settings.cache
    }

    pub(crate) fn warn(&self, message: &str) {
        (self.settings.warn)(message);
    }

    pub(super) fn has_token(&self) -> bool {
        self.settings.token.is_some()
    }

    pub(super) fn url(&self, path: &str) -> String {
        self.settings.api_url.join(path)
    }

    pub(super) fn get<T: Serialize + DeserializeOwned>(&self, url: &str) -> Result<T> {
        Ok(self.page(url)?.content)
    }

    /// Shows each page of a listing to `visit`, until that breaks off.
    pub(super) fn pages<T: Serialize + DeserializeOwned>(
        &self,
        url: &str,
        mut visit: impl FnMut(T) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut next = Some(format!("{url}{}per_page=100", if url.contains('?') { '&' } else { '?' }));
        let mut seen = HashSet::new();
        while let Some(url) = next {
            ensure!(self.is_api(&url), "GitHub's link to the next page leads to another host; check the API address");
            let page = self.page(&url)?;
            ensure!(seen.insert(url), "GitHub's links to the next page go round in a circle");
            next = visit(page.content).continue_value().and(page.next);
        }
        Ok(())
    }

    /// Every item of a listing.
    pub(super) fn all<P: Serialize + DeserializeOwned, T>(&self, url: &str, items: fn(P) -> Vec<T>) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.pages(url, |page| {
            all.extend(items(page));
            ControlFlow::Continue(())
        })?;
        Ok(all)
    }

    fn page<T: Serialize + DeserializeOwned>(&self, url: &str) -> Result<Page<T>> {
        let cached: Option<Page<T>> = self.cache().value("pages", url);
        let etag = cached.as_ref().and_then(|page| page.etag.as_deref());
        let reply = self.persist(&Request { method: Method::GET, url, body: None, etag })?;
        if let (304, Some(page)) = (reply.status, cached) {
            return Ok(page);
        }
        let page =
            Page { etag: reply.header("etag").map(Into::into), next: reply.next_page(), content: decode(&reply)? };
        // A full last page keeps its content, and so its ETag, when the listing grows past it.
        let may_grow_unseen = page.next.is_none() && is_full_array(&reply.body);
        if page.etag.is_some() && !may_grow_unseen {
            self.cache().keep("pages", url, &page);
        }
        Ok(page)
    }

    /// A log or an artifact. Each try starts at the API, because the link that it hands out lasts a minute.
    pub(super) fn download(&self, url: &str) -> Result<Vec<u8>> {
        Ok(self.persist(&Request { method: Method::GET, url, body: None, etag: None })?.body)
    }

    pub(super) fn patch<T: DeserializeOwned>(&self, url: &str, body: &Value) -> Result<T> {
        decode(&self.persist(&Request { method: Method::PATCH, url, body: Some(body), etag: None })?)
    }

    /// Creates something. A POST that got no answer may have worked, so `find` looks before it is sent again.
    pub(super) fn post<T: DeserializeOwned>(
        &self,
        url: &str,
        body: &Value,
        find: impl Fn() -> Result<Option<T>>,
    ) -> Result<T> {
        let request = Request { method: Method::POST, url, body: Some(body), etag: None };
        let mut faults = 0;
        loop {
            match self.within_limits(&request) {
                Err(error) => self.back_off(error, &mut faults)?,
                Ok(reply) => return decode(&reply),
            }
            if let Some(found) = find()? {
                return Ok(found);
            }
        }
    }

    /// Sends a request that is safe to repeat until it is answered.
    fn persist(&self, request: &Request) -> Result<Reply> {
        let mut faults = 0;
        loop {
            match self.within_limits(request) {
                Err(error) => self.back_off(error, &mut faults)?,
                reply => return reply,
            }
        }
    }

    /// Pauses after a fault that may pass, and hands back any other error.
    fn back_off(&self, error: anyhow::Error, faults: &mut u32) -> Result<()> {
        if !error.is::<Unanswered>() || *faults == RETRIES {
            return Err(error);
        }
        self.warn(&format!("{error}; trying again"));
        thread::sleep(Duration::from_millis(250 << *faults));
        *faults += 1;
        Ok(())
    }

    fn within_limits(&self, request: &Request) -> Result<Reply> {
        let path = request.url.strip_prefix(&self.url("")).unwrap_or(request.url);
        let name = format!("{} {}", request.method, path.split('?').next().unwrap_or(path));
        let mut waits = 0;
        let reply = loop {
            let reply = self.follow(request, &name)?;
            let Some(wait) = reply.rate_limit(waits, Timestamp::now()) else { break reply };
            if wait > self.settings.max_wait || waits == RATE_LIMIT_WAITS {
                bail!(GaveUp(wait));
            }
            let advice = if self.has_token() { "" } else { " (a token in GH_TOKEN raises it)" };
            self.warn(&format!("waiting {} s for GitHub's rate limit{advice}", wait.as_secs()));
            thread::sleep(wait);
            waits += 1;
        };
        match reply.status {
            200..300 | 304 => Ok(reply),
            408 | 500.. => bail!(Unanswered(format!("GitHub answered {} to {name}", reply.status))),
            status => {
                let hide = |token: &Token| reply.message().replace(&token.0, "***");
                let message = self.settings.token.as_ref().map_or_else(|| reply.message(), hide);
                let needs = reply.header("x-accepted-github-permissions").map(Into::into);
                bail!(Refused { request: name, status, message, needs })
            }
        }
    }

    /// Follows redirects: to a renamed repository with method, body and token; to storage with none of them.
    fn follow(&self, request: &Request, name: &str) -> Result<Reply> {
        let mut url = request.url.to_owned();
        for _ in 0..=REDIRECTS {
            let reply = self.send(&Request { url: &url, method: request.method.clone(), ..*request }, name)?;
            let location = reply.header("location").filter(|_| matches!(reply.status, 301..=303 | 307 | 308));
            let Some(location) = location else {
                let link_expired = !self.is_api(&url) && matches!(reply.status, 401 | 403);
                ensure!(!link_expired, Unanswered(format!("the download link for {name} was refused")));
                return Ok(reply);
            };
            let origin = Origin::of(&url).filter(|_| location.starts_with('/'));
            url = origin.map_or_else(|| location.to_owned(), |origin| format!("{origin}{location}"));
            let may_follow = request.method == Method::GET && Origin::of(&url).is_some_and(|to| to.is_private());
            ensure!(self.is_api(&url) || may_follow, "GitHub redirected {name} to an address that is not safe to use");
        }
        bail!("GitHub redirected {name} too many times")
    }

    fn is_api(&self, url: &str) -> bool {
        Origin::of(url).as_ref() == Some(self.settings.api_url.origin())
    }

    fn send(&self, request: &Request, name: &str) -> Result<Reply> {
        let mut builder = http::Request::builder().method(&request.method).uri(request.url);
        if self.is_api(request.url) {
            builder =
                builder.header("accept", "application/vnd.github+json").header("x-github-api-version", "2022-11-28");
            if let Some(Token(token)) = &self.settings.token {
                builder = builder.header("authorization", format!("Bearer {token}"));
            }
            if let Some(etag) = request.etag {
                builder = builder.header("if-none-match", etag);
            }
        }
        let response = match request.body {
            None => self.agent.run(builder.body(())?),
            Some(body) => {
                let since = self.last_write.get().map_or(BETWEEN_WRITES, |last| last.elapsed());
                thread::sleep(BETWEEN_WRITES.saturating_sub(since));
                self.last_write.set(Some(Instant::now()));
                self.agent.run(builder.header("content-type", "application/json").body(body.to_string())?)
            }
        };
        let host = self.settings.api_url.origin();
        let unanswered = |why: &dyn std::fmt::Display| Unanswered(format!("no answer from {host} to {name}: {why}"));
        let (head, body) = match response {
            Ok(response) => response.into_parts(),
            // Its text would quote the address, which may be signed.
            Err(ureq::Error::BadUri(_)) => bail!("GitHub redirected {name} to a malformed address"),
            Err(error) => bail!(unanswered(&error)),
        };
        let mut bytes = Vec::new();
        body.into_reader()
            .take(DOWNLOAD_LIMIT + 1)
            .read_to_end(&mut bytes)
            .map_err(|error| anyhow!(unanswered(&error)))?;
        ensure!(bytes.len() as u64 <= DOWNLOAD_LIMIT, "the reply to {name} is over {} MB", DOWNLOAD_LIMIT >> 20);
        Ok(Reply { status: head.status.as_u16(), headers: head.headers, body: bytes })
    }
}

fn decode<T: DeserializeOwned>(reply: &Reply) -> Result<T> {
    let body = if reply.body.is_empty() { b"null".as_slice() } else { &reply.body };
    serde_json::from_slice(body).context("the reply is not what GitHub's API sends; check the API address")
}

fn is_full_array(body: &[u8]) -> bool {
    serde_json::from_slice::<Vec<serde::de::IgnoredAny>>(body).is_ok_and(|items| items.len() >= 100)
}
