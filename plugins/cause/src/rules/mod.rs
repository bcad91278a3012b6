//! How libraries word their errors, and what each wording suggests. An example line stands above each rule.

mod data;
mod surroundings;
mod waiting;

use crate::Finding;

/// Wordings that share a cause and a remedy.
pub struct Rule {
    /// In the notation of [`flakehost_plugin::phrases`]. They match as whole words.
    pub phrases: &'static str,
    pub finding: Finding,
}

const fn rule(category: &'static str, confidence: f64, phrases: &'static str, hint: &'static str) -> Rule {
    Rule { phrases, finding: Finding { category, confidence, hint } }
}

pub fn all() -> impl Iterator<Item = &'static Rule> {
    [waiting::RULES, surroundings::RULES, data::RULES].into_iter().flatten()
}
