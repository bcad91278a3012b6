//! Opens a file as text.
