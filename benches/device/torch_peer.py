"""Times PyTorch's comparisons of two f32 tensors. Arguments: the large and the small length. Prints `name seconds`."""

import contextlib
import statistics
import sys
import time
from collections.abc import Callable

import torch


def report(name: str, runs: int, work: Callable[[], object]) -> None:
    work()
    seconds = []
    for _ in range(runs):
        torch.cuda.synchronize()
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    print(name, statistics.median(seconds), flush=True)


def all_close(actual: torch.Tensor, expected: torch.Tensor) -> torch.Tensor:
    return torch.isclose(actual, expected, rtol=1.3e-6, atol=1e-5).all()


def main(large: int, small: int) -> None:
    expected = torch.rand(large, device="cuda") * 200 - 100
    actual, wrong = expected * (1 + 1e-7), expected + 1000
    few_actual, few_expected = actual[:small].clone(), expected[:small].clone()

    def failing() -> None:
        with contextlib.suppress(AssertionError):
            torch.testing.assert_close(wrong, expected)

    report("assert_close", 15, lambda: torch.testing.assert_close(actual, expected))
    report("assert_close_failing", 15, failing)
    report("assert_close_small", 2001, lambda: torch.testing.assert_close(few_actual, few_expected))
    compiled = torch.compile(all_close)
    report("compiled", 15, lambda: compiled(actual, expected).item())


main(int(sys.argv[1]), int(sys.argv[2]))
