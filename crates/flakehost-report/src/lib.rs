//! Terminal, Markdown, JSON, JUnit and HTML output. This crate formats values and decides nothing.
//!
//! A command describes its result once, as a [`Page`], and each renderer keeps users' text inert in its own medium.
//! The result leaves the program as an [`Output`].

pub mod actions;
pub mod analysis;
mod compat;
pub mod export;
pub mod json;
pub mod junit;
mod output;
mod page;
pub mod parse;
pub mod words;

#[doc(hidden)]
pub use inventory;
pub use output::{Form, Output};
pub use page::{Block, Line, Page, Span, Table, Tone, printable};

/// A command's result, in each form that `--format` and `--write` offer.
pub trait Document {
    fn page(&self) -> Page;

    fn json(&self) -> String;

    fn html(&self) -> String {
        self.page().html()
    }

    /// The result as a JUnit report, for the commands that have one.
    fn junit(&self) -> Option<String> {
        None
    }
}
