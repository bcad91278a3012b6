//! Readers and helpers for what several harnesses have in common. A plugin needs none of them to implement the trait.

pub mod cargo;
pub mod js;
pub mod junit;
pub mod ruby;
pub mod xml;
