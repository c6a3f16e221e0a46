//! A project that tests `kernels/scale.cu` with gputest. Everything of interest is in `tests/`.
