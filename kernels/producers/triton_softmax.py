"""The source of triton.ptx. It needs no GPU: `python triton_softmax.py > triton.ptx`."""

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def softmax(x: tl.tensor, y: tl.tensor, columns: tl.tensor, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * columns + column
    row = tl.load(x + at, mask=column < columns, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, axis=0))
    tl.store(y + at, powers / tl.sum(powers, axis=0), mask=column < columns)


signature = {"x": "*fp32", "y": "*fp32", "columns": "i32", "BLOCK": "constexpr"}
kernel = triton.compile(ASTSource(softmax, signature, {"BLOCK": 256}), target=GPUTarget("cuda", 80, 32))
print(kernel.asm["ptx"].replace(str(Path(__file__).resolve().parent), "kernels/producers"), end="")
print(f"{kernel.metadata.num_warps} warps, {kernel.metadata.shared} bytes of shared memory", file=sys.stderr)
