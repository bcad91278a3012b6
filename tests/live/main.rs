//! End-to-end tests against real runners. Run them with scripts/live-tests.

#[path = "../support/mod.rs"]
mod support;

mod actions;
mod affected;
mod affected_actions;
mod bisect;
mod diagnose;
mod driven;
mod evidence;
mod export;
mod gate;
mod go;
mod guide;
mod html;
mod install;
mod javascript;
mod jvm;
mod leaks;
mod monorepo;
mod native;
mod packages;
mod planted;
mod plugins;
mod preload;
mod python;
mod races;
mod ruby;
mod rust;
mod steer;
mod team;
