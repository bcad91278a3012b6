//! GitHub Actions as a source of evidence: the API client and its cache, and the issues and comments we keep.

pub mod api;
