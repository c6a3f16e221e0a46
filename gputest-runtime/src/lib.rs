//! The runtime of gputest.
