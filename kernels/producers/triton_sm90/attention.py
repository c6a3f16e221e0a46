"""Causal attention for one head of f16 values, with a softmax that is rescaled as the tiles of keys go by."""

import triton
import triton.language as tl


@triton.jit
def attend(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, visible: tl.tensor, highest: tl.tensor, total: tl.tensor, out: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Adds one tile of keys to each query's highest score, sum of weights and weighted sum of values."""
    scores = tl.where(visible, tl.dot(q, k.T) * q.shape[1] ** -0.5, -float("inf"))
    new_highest = tl.maximum(highest, tl.max(scores, axis=1))
    weights = tl.exp(scores - new_highest[:, None])
    rescale = tl.exp(highest - new_highest)
    return new_highest, total * rescale + tl.sum(weights, axis=1), tl.dot(weights.to(tl.float16), v, out * rescale[:, None])


@triton.jit
def attention_by_pointers(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    o: tl.tensor,
    length: tl.tensor,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    first = tl.program_id(0) * QUERIES
    queries = first + tl.arange(0, QUERIES)[:, None]
    columns = tl.arange(0, WIDTH)[None, :]
    q_tile = tl.load(q + queries * WIDTH + columns, mask=queries < length, other=0.0)
    highest = tl.full((QUERIES,), -float("inf"), tl.float32)
    total = tl.zeros((QUERIES,), tl.float32)
    out = tl.zeros((QUERIES, WIDTH), tl.float32)
    for start in range(0, first + QUERIES, KEYS):
        keys = start + tl.arange(0, KEYS)
        at = keys[:, None] * WIDTH + columns
        k_tile = tl.load(k + at, mask=keys[:, None] < length, other=0.0)
        v_tile = tl.load(v + at, mask=keys[:, None] < length, other=0.0)
        highest, total, out = attend(q_tile, k_tile, v_tile, keys[None, :] <= queries, highest, total, out)
    tl.store(o + queries * WIDTH + columns, (out / total[:, None]).to(tl.float16), mask=queries < length)


@triton.jit
def attention_by_host_descriptors(
    q: tl.tensor_descriptor,
    k: tl.tensor_descriptor,
    v: tl.tensor_descriptor,
    o: tl.tensor_descriptor,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    first = tl.program_id(0) * QUERIES
    queries = first + tl.arange(0, QUERIES)[:, None]
    q_tile = q.load([first, 0])
    highest = tl.full((QUERIES,), -float("inf"), tl.float32)
    total = tl.zeros((QUERIES,), tl.float32)
    out = tl.zeros((QUERIES, WIDTH), tl.float32)
    for start in range(0, first + QUERIES, KEYS):
        visible = start + tl.arange(0, KEYS)[None, :] <= queries
        highest, total, out = attend(q_tile, k.load([start, 0]), v.load([start, 0]), visible, highest, total, out)
    o.store([first, 0], (out / total[:, None]).to(tl.float16))


@triton.jit
def attention_by_device_descriptors(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    o: tl.tensor,
    length: tl.tensor,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    q_tiles = tl.make_tensor_descriptor(q, [length, WIDTH], [WIDTH, 1], [QUERIES, WIDTH])
    k_tiles = tl.make_tensor_descriptor(k, [length, WIDTH], [WIDTH, 1], [KEYS, WIDTH])
    v_tiles = tl.make_tensor_descriptor(v, [length, WIDTH], [WIDTH, 1], [KEYS, WIDTH])
    o_tiles = tl.make_tensor_descriptor(o, [length, WIDTH], [WIDTH, 1], [QUERIES, WIDTH])
    attention_by_host_descriptors(q_tiles, k_tiles, v_tiles, o_tiles, QUERIES, KEYS, WIDTH)
