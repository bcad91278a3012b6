//! A stand-in for GitHub's API on two loopback ports: one for the API, and one for the storage that refuses tokens.
//!
//! Include it with `#[path = "../support/github/mod.rs"] mod stand_in;`. With `FLAKEHOST_REPLIES` naming a folder, it
//! records its replies there, for scripts/check-replies.py to compare with GitHub's OpenAPI description.

#![allow(dead_code, unused_imports, clippy::duplicate_mod, reason = "several test files include this and use a part")]

mod actions;
mod http;
mod issues;
mod scenes;
mod server;
mod shapes;
mod world;

use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard};

pub use scenes::*;
pub use server::{Fault, Seen};
pub use world::{Artifact, BOT, Comment, Issue, Job, Pull, Run, World, ago, job_log};

use crate::support::Project;

pub const TOKEN: &str = "stand-in-token-5f2c91";

pub struct GitHub {
    /// With a base path, as GitHub Enterprise has.
    pub url: String,
    world: Arc<Mutex<World>>,
}

impl GitHub {
    /// Serves the empty repository `acme/shop` until the tests end.
    pub fn start() -> Self {
        let [api, storage] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let url = format!("http://{}{}", api.local_addr().unwrap(), server::BASE);
        let world = Arc::new(Mutex::new(World::new(&url, &format!("http://{}", storage.local_addr().unwrap()))));
        http::serve(api, world.clone(), server::api);
        http::serve(storage, world.clone(), server::storage);
        Self { url, world }
    }

    /// Points a project's commands here. With a token in the environment they never ask `gh` for one.
    pub fn serve(&self, project: Project) -> Project {
        project.env("GITHUB_API_URL", &self.url).env("GH_TOKEN", TOKEN)
    }

    /// The repository, to change or to look at. The server waits while this is held.
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    /// Adds a run and returns its id as an argument.
    pub fn add(&self, run: Run) -> String {
        self.world().add(run).to_string()
    }

    /// Answers the next requests whose method and address hold `pattern` with a fault.
    pub fn fail(&self, pattern: &str, times: usize, fault: Fault) {
        self.world().faults.extend(std::iter::repeat_n((pattern.to_owned(), fault), times));
    }

    /// The API requests since the last call.
    pub fn take_requests(&self) -> Vec<Seen> {
        std::mem::take(&mut self.world().seen)
    }
}
