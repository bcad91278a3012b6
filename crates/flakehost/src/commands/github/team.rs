//! The team's config, as the default branch has it: a pull request must not excuse its own failures.

use std::{env, fs};

use anyhow::Result;
use flakehost_core::digest;
use flakehost_core::rules::Rules;
use flakehost_github::Inspector;
use flakehost_github::api::{Refused, Repo};
use flakehost_host::git;
use flakehost_host::read::Reader;
use flakehost_host::registry::Registry;

use super::GitHub;
use crate::config::{self, Config};
use crate::context::Context;
use crate::{output, plugins};

/// What the team has agreed on, which a pull request cannot change.
pub struct Team {
    pub rules: Rules,
    /// Why the default branch's config could not be read.
    pub refusal: Option<anyhow::Error>,
    /// The plugins as the default branch configures them, when it has a config.
    registry: Option<Registry>,
    config_text: String,
}

impl GitHub {
    /// Reads the config from the default branch, unless the user named one with `--config`.
    pub fn team(&self, context: &Context) -> Result<Team> {
        let config_text = fs::read_to_string(&context.config_path).unwrap_or_default();
        let mut team = Team { rules: context.config.rules(), refusal: None, registry: None, config_text };
        if context.globals.config.is_some() {
            return Ok(team);
        }
        team.rules = Rules::default().tightened_by(team.rules);
        let prefix = git::run(&context.root, &["rev-parse", "--show-prefix"]).ok().filter(|_| !self.is_elsewhere());
        let path = format!("{}{}", prefix.unwrap_or_default().trim_end(), config::FILE_NAME);
        let text = match self.repo.file(&path) {
            Err(error) if Refused::status_of(&error) == Some(403) => {
                team.refusal = Some(error);
                None
            }
            other => other?,
        };
        // A token that may not read contents can also get a 404.
        let Some(text) = text.or_else(|| self.fetched_file(context, &path)) else { return Ok(team) };
        let config = Config::parse(&format!("{path} on {}", self.repo.info.default_branch), text.clone())?;
        let rules = config.rules().tightened_by(team.rules);
        let registry = plugins::load(&context.globals, &config, &context.root);
        let registry = registry
            .inspect_err(|error| output::warn(format_args!("the default branch's plugins are not used: {error:#}")));
        Ok(Team { rules, refusal: None, registry: registry.ok(), config_text: text })
    }

    /// A file of the default branch as the checkout last fetched it.
    fn fetched_file(&self, context: &Context, path: &str) -> Option<String> {
        let (remote, _) = self.remotes.iter().find(|(_, name)| self.is(&name.to_string()))?;
        git::run(&context.dir, &["show", &format!("refs/remotes/{remote}/{}:{path}", self.repo.info.default_branch)])
            .ok()
    }
}

impl Team {
    pub fn reader<'a>(&'a self, context: &'a Context) -> Result<Reader<'a>> {
        let registry = self.registry.as_ref().unwrap_or(&context.registry);
        Ok(Reader::with_parser(registry, context.globals.parser.as_deref())?.in_project(&context.root))
    }

    /// An inspector whose cached readings last as long as the program, its plugins and their settings do.
    pub fn inspector<'a>(&self, context: &Context, repo: &'a Repo, reader: &'a Reader<'a>) -> Inspector<'a> {
        // The program's size tells two builds of one version apart. Its date would not do: each Actions job builds anew.
        let program = env::current_exe().and_then(fs::metadata).map(|file| file.len()).ok();
        let libraries =
            context.globals.plugins.iter().map(|path| fs::metadata(path).and_then(|file| file.modified()).ok());
        let builds = (env!("CARGO_PKG_VERSION"), program, libraries.collect::<Vec<_>>());
        let plugins: Vec<_> = reader.registry.entries().iter().map(|entry| &entry.info).collect();
        let settings = format!("{:?}", (builds, plugins, &context.globals.marker, &context.globals.parser));
        Inspector::new(repo, reader, digest([&settings, &self.config_text]))
    }
}

/// The rules when GitHub is not asked: the default branch's if the checkout knows which that is, else its own.
pub fn offline_rules(context: &Context) -> Result<Rules> {
    let has = |name: &&str| git::run(&context.root, &["rev-parse", "--verify", "--quiet", name]).is_ok();
    let default_branch = ["origin/HEAD", "origin/main", "origin/master"].into_iter().find(has);
    let Some(branch) = default_branch.filter(|_| context.globals.config.is_none()) else {
        return Ok(context.config.rules());
    };
    let text = git::run(&context.root, &["show", &format!("{branch}:./{}", config::FILE_NAME)]).unwrap_or_default();
    let rules = Config::parse(&format!("{} on {branch}", config::FILE_NAME), text)?.rules();
    Ok(rules.tightened_by(context.config.rules()))
}
