//! Names from earlier releases.

#[deprecated(note = "renamed to `OwnerAndRules`")]
pub type Care = crate::analysis::OwnerAndRules;
