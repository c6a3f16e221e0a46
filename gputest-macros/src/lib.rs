//! The macros of gputest.
