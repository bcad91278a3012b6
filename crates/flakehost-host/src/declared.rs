//! Plugins declared in the config.
