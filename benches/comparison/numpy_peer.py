"""Prints the least milliseconds that `assert_allclose` takes to pass. Arguments: the dtype and the length."""

import sys
import timeit

import numpy as np


def main(dtype: str, length: int) -> None:
    expected = np.random.default_rng(0).uniform(-100, 100, length).astype(dtype)
    actual = expected.copy()
    seconds = timeit.repeat(lambda: np.testing.assert_allclose(actual, expected, 1e-3, 1e-5), number=1, repeat=5)
    print(1e3 * min(seconds))


main(sys.argv[1], int(sys.argv[2]))
