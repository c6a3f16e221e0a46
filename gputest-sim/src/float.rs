//! Binary float formats, and the one routine that rounds to them.
