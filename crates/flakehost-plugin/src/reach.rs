//! How the host asks a plugin which tests a change can reach.

use serde::{Deserialize, Serialize};

/// What the host wants to know.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Question {}

/// What the plugin replies.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Answer {}
