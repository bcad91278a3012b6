//! The experiments by which flakehost proves what triggers a flaky test.
//!
//! An [`inquire`] decides which [`Condition`]s to try and what their results prove. It sees the world only through a
//! [`Bench`], so its error rates can be measured by simulation. A [`Rig`] runs a real suite under a condition.

pub mod batch;
mod bench;
mod condition;
mod exact;
mod factor;
mod inquiry;
mod machine;
mod report;
mod rig;
pub mod shake;
mod suite_bench;
mod tree;

pub use bench::{Bench, Halt, Observation, Seen};
pub use condition::{Condition, Load, Order, Twice};
pub use factor::Factor;
pub use inquiry::{Answer, Findings, Proof, Question, Row, Tally, inquire};
pub use report::{Report, Repro};
pub use rig::Rig;
pub use suite_bench::{SuiteBench, Watcher};
pub use tree::Tree;
