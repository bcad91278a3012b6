//! The trx plugin of flakehost.
