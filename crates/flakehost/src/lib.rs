//! Find, explain, contain and close flaky tests, in any language.
mod builtins;
