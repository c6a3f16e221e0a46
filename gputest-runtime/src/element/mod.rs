//! The element module.
