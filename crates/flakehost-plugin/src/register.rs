//! How a built-in plugin makes itself known to the host.

use crate::Plugin;

/// A plugin linked into the binary. Made by [`register!`](crate::register).
pub struct Registration(fn() -> Box<dyn Plugin>);

inventory::collect!(Registration);

impl Registration {
    #[doc(hidden)]
    pub const fn new(make: fn() -> Box<dyn Plugin>) -> Self {
        Self(make)
    }

    /// A fresh instance of every linked plugin, in no particular order.
    pub fn all() -> impl Iterator<Item = Box<dyn Plugin>> {
        inventory::iter::<Self>.into_iter().map(|registration| (registration.0)())
    }
}

/// Registers a type that implements [`Plugin`] and [`Default`] as a built-in of any binary that links the crate.
#[macro_export]
macro_rules! register {
    ($plugin:ty) => {
        $crate::inventory::submit! {
            $crate::Registration::new(|| ::std::boxed::Box::new(<$plugin as ::std::default::Default>::default()))
        }
    };
}
