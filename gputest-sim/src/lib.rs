//! The PTX simulator of gputest.
