"""c = a b for row-major f16 matrices, with an f32 result. Triton pipelines each loop over the depth."""

import triton
import triton.language as tl


@triton.jit
def product_by_pointers(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, m: tl.tensor, n: tl.tensor, k: tl.tensor, SIDE: tl.constexpr, DEPTH: tl.constexpr
) -> None:
    rows = tl.program_id(0) * SIDE + tl.arange(0, SIDE)[:, None]
    columns = tl.program_id(1) * SIDE + tl.arange(0, SIDE)[None, :]
    total = tl.zeros((SIDE, SIDE), tl.float32)
    for start in range(0, k, DEPTH):
        depths = start + tl.arange(0, DEPTH)
        a_tile = tl.load(a + rows * k + depths[None, :], mask=(rows < m) & (depths[None, :] < k), other=0.0)
        b_tile = tl.load(b + depths[:, None] * n + columns, mask=(depths[:, None] < k) & (columns < n), other=0.0)
        total = tl.dot(a_tile, b_tile, total)
    tl.store(c + rows * n + columns, total, mask=(rows < m) & (columns < n))


@triton.jit
def product_by_host_descriptors(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: tl.tensor_descriptor,
    k: tl.tensor,
    SIDE: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    row = tl.program_id(0) * SIDE
    column = tl.program_id(1) * SIDE
    total = tl.zeros((SIDE, SIDE), tl.float32)
    for start in range(0, k, DEPTH):
        total = tl.dot(a.load([row, start]), b.load([start, column]), total)
    c.store([row, column], total)


@triton.jit
def product_by_device_descriptors(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, m: tl.tensor, n: tl.tensor, k: tl.tensor, SIDE: tl.constexpr, DEPTH: tl.constexpr
) -> None:
    a_tiles = tl.make_tensor_descriptor(a, [m, k], [k, 1], [SIDE, DEPTH])
    b_tiles = tl.make_tensor_descriptor(b, [k, n], [n, 1], [DEPTH, SIDE])
    c_tiles = tl.make_tensor_descriptor(c, [m, n], [n, 1], [SIDE, SIDE])
    product_by_host_descriptors(a_tiles, b_tiles, c_tiles, k, SIDE, DEPTH)
