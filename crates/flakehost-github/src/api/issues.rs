//! Issues and comments. Anyone can write our markers into theirs, so ours are known by their author too.

use std::fmt;

use anyhow::{Context, Result, ensure};
use flakehost_core::redact;
use serde_json::json;

use super::address::escape;
use super::model::{Comment, Issue, User};
use super::refusal::{Refused, unless};
use super::repo::Repo;

/// GitHub's limit on a body. Its unit is not documented, so we count bytes.
pub const BODY_LIMIT: usize = 65_536;
const COMMENT_LIMIT: usize = 2500;
const ACTIONS_BOT: &str = "github-actions[bot]";

/// What became of a comment that is kept in place.
#[derive(Debug)]
pub enum Posted {
    Created(Comment),
    Edited(Comment),
    Unchanged(Comment),
}

/// The issue or pull request with this number takes no more comments.
#[derive(Debug)]
pub(crate) struct IssueIsFull(u64);

impl fmt::Display for IssueIsFull {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "#{} has the {COMMENT_LIMIT} comments that GitHub allows; delete one to make room", self.0)
    }
}

impl IssueIsFull {
    /// A result in which a full issue means that there is nothing.
    pub fn tolerated<T>(result: Result<T>) -> Result<Option<T>> {
        result.map(Some).or_else(|error| if error.is::<Self>() { Ok(None) } else { Err(error) })
    }
}

impl Repo {
    /// Sets the name that the token writes under. Only the token of a GitHub App needs it: it cannot ask.
    pub fn set_login(&mut self, login: &str) {
        self.login = login.to_owned().into();
    }

    fn login(&self) -> Result<&str> {
        if let Some(login) = self.login.get() {
            return Ok(login);
        }
        // The token of a workflow may not ask who it is.
        let user: Option<User> = unless(&[403], self.client.get(&self.client.url("/user")))?;
        Ok(self.login.get_or_init(|| user.map_or(ACTIONS_BOT.into(), |user| user.login)))
    }

    /// Whether this token, or a workflow of the repository, is the author.
    pub fn is_ours(&self, author: &User) -> Result<bool> {
        Ok(author.login == ACTIONS_BOT || author.login.eq_ignore_ascii_case(self.login()?))
    }

    fn warn_of_unknown_author(&self, author: &User) -> Result<()> {
        if !self.is_ours(author)? {
            let login = &author.login;
            self.client
                .warn(&format!("the token writes as {login}; pass --login '{login}', or this will be posted again"));
        }
        Ok(())
    }

    fn list_issues(&self, query: &str) -> Result<Vec<Issue>> {
        let mut issues = self.client.all(&self.url(&format!("/issues?{query}")), |page: Vec<Issue>| page)?;
        issues.retain(|issue| issue.pull_request.is_none());
        issues.sort_by_key(|issue| issue.number);
        Ok(issues)
    }

    /// The open issues with a label, oldest first. GitHub drops the labels of a new issue when its author may not set
    /// them, so look among [`Self::own_issues`] too.
    pub fn labelled_issues(&self, label: &str) -> Result<Vec<Issue>> {
        self.list_issues(&format!("state=open&labels={}", escape(label)))
    }

    /// The issues that this token opened, open or closed, oldest first.
    pub fn own_issues(&self) -> Result<Vec<Issue>> {
        let login = self.login()?;
        let mut issues = self.list_issues(&format!("state=all&creator={}", escape(login)))?;
        issues.retain(|issue| issue.user.login.eq_ignore_ascii_case(login));
        Ok(issues)
    }

    pub fn issue(&self, number: u64) -> Result<Issue> {
        self.client.get(&self.url(&format!("/issues/{number}")))
    }

    /// Opens an issue, once even if the connection drops. GitHub creates a label that does not exist yet.
    pub fn create_issue(&self, title: &str, body: &str, labels: &[&str]) -> Result<Issue> {
        let title = &*redact::name(title);
        let request = json!({ "title": title, "body": within_limit(body)?, "labels": labels });
        let find = || Ok(self.own_issues()?.into_iter().rfind(|issue| issue.title == title && issue.state == "open"));
        let issue: Issue = match self.client.post(&self.url("/issues"), &request, find) {
            Err(error) if Refused::status_of(&error) == Some(410) => {
                Err(error).context("the repository has issues turned off; turn them on in its settings")
            }
            other => other,
        }?;
        self.warn_of_unknown_author(&issue.user)?;
        Ok(issue)
    }

    pub fn edit_issue(&self, number: u64, body: &str) -> Result<Issue> {
        self.client.patch(&self.url(&format!("/issues/{number}")), &json!({ "body": within_limit(body)? }))
    }

    /// Sets an issue's body and whether it is open, and its title if one is given.
    pub(crate) fn revise_issue(&self, number: u64, title: Option<&str>, body: &str, is_open: bool) -> Result<Issue> {
        let mut request = json!({ "body": within_limit(body)?, "state": if is_open { "open" } else { "closed" } });
        title.iter().for_each(|title| request["title"] = json!(redact::name(title)));
        self.client.patch(&self.url(&format!("/issues/{number}")), &request)
    }

    /// Our comments on an issue or a pull request, oldest first.
    pub fn own_comments(&self, number: u64) -> Result<Vec<Comment>> {
        let mut ours = Vec::new();
        for comment in self.client.all(&self.url(&format!("/issues/{number}/comments")), |page: Vec<Comment>| page)? {
            if self.is_ours(&comment.user)? {
                ours.push(comment);
            }
        }
        Ok(ours)
    }

    /// Our comment that starts with a marker, which is an HTML comment.
    pub fn find_comment(&self, number: u64, marker: &str) -> Result<Option<Comment>> {
        Ok(self.own_comments(number)?.into_iter().find(|comment| comment.body.starts_with(marker)))
    }

    /// Adds a comment that starts with a marker, once even if the connection drops.
    pub fn add_comment(&self, number: u64, marker: &str, text: &str) -> Result<Comment> {
        let request = json!({ "body": within_limit(&format!("{marker}\n{text}"))? });
        let url = self.url(&format!("/issues/{number}/comments"));
        let is_full = |refused: &Refused| {
            let listed = || self.client.all(&url, |page: Vec<Comment>| page);
            refused.message.replace(',', "").contains(&format!("{COMMENT_LIMIT} comments"))
                || (refused.status == 422 && listed().is_ok_and(|all| all.len() >= COMMENT_LIMIT))
        };
        let comment = match self.client.post(&url, &request, || self.find_comment(number, marker)) {
            Err(error) if error.downcast_ref().is_some_and(is_full) => Err(error.context(IssueIsFull(number))),
            other => other,
        }?;
        self.warn_of_unknown_author(&comment.user)?;
        Ok(comment)
    }

    /// Makes the comment with this marker say this text, adding it if need be.
    pub fn keep_comment(&self, number: u64, marker: &str, text: &str) -> Result<Posted> {
        let body = format!("{marker}\n{text}");
        Ok(match self.find_comment(number, marker)? {
            None => Posted::Created(self.add_comment(number, marker, text)?),
            Some(comment) if comment.body.trim_end() == body.trim_end() => Posted::Unchanged(comment),
            Some(comment) => {
                let url = self.url(&format!("/issues/comments/{}", comment.id));
                Posted::Edited(self.client.patch(&url, &json!({ "body": within_limit(&body)? }))?)
            }
        })
    }
}

fn within_limit(body: &str) -> Result<&str> {
    ensure!(body.len() <= BODY_LIMIT, "the text has {} bytes, and GitHub takes {BODY_LIMIT}", body.len());
    Ok(body)
}
