//! Modules that an earlier release had at the root of the crate.

#[doc(hidden)]
#[deprecated(note = "moved to `shared::cargo`")]
pub mod cargo {
    pub use crate::shared::cargo::*;
}

#[doc(hidden)]
#[deprecated(note = "moved to `shared::js`")]
pub mod js {
    pub use crate::shared::js::*;
}

#[doc(hidden)]
#[deprecated(note = "moved to `shared::junit`")]
pub mod junit {
    pub use crate::shared::junit::*;
}

#[doc(hidden)]
#[deprecated(note = "moved to `shared::xml`")]
pub mod xml {
    pub use crate::shared::xml::*;
}
