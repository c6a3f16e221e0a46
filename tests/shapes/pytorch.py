"""Writes pytorch.npz, which holds `gputest::reference` to PyTorch's results in f64.

Usage: python3 tests/shapes/pytorch.py FILE
"""

import sys

import numpy as np
import torch
from torch.nn import functional
from torch.nn.attention.bias import causal_lower_right


def draw(*shape: int) -> torch.Tensor:
    return torch.randn(shape, dtype=torch.float64)


def products() -> dict[str, torch.Tensor]:
    a, b, shared = draw(2, 1, 3, 5), draw(3, 5, 4), draw(5, 2)
    return {"a": a, "b": b, "shared": shared, "ab": a @ b, "a_shared": a @ shared}


def rows() -> dict[str, torch.Tensor]:
    x, weight, bias = draw(2, 3, 7), draw(7), draw(7)
    logits = x * 300
    logits[0, :, :4] = -torch.inf
    logits[1, 1] = -torch.inf
    return {
        "x": x,
        "weight": weight,
        "bias": bias,
        "logits": logits,
        "softmax_1": logits.softmax(1),
        "softmax_2": logits.softmax(2),
        "layer_norm": functional.layer_norm(x, [7], weight, bias, 1e-5),
        "rms_norm": functional.rms_norm(x, [7], weight, 1e-3),
    }


def attention() -> dict[str, torch.Tensor]:
    q, k, v = draw(2, 4, 3, 6), draw(2, 2, 5, 6), draw(2, 2, 5, 2)
    attend = functional.scaled_dot_product_attention
    all_k, all_v = (tensor.repeat_interleave(2, 1) for tensor in (k, v))
    return {
        "q": q,
        "k": k,
        "v": v,
        "unmasked": attend(q, k, v, enable_gqa=True),
        "causal": attend(q, k, v, is_causal=True, enable_gqa=True),
        "causal_from_end": attend(q, all_k, all_v, attn_mask=causal_lower_right(3, 5)),
    }


def convolutions() -> dict[str, torch.Tensor]:
    image, filters, halves = draw(2, 4, 6, 7), draw(3, 4, 2, 3), draw(6, 2, 3, 2)
    return {
        "image": image,
        "filters": filters,
        "halves": halves,
        "conv": functional.conv2d(image, filters),
        "grouped_conv": functional.conv2d(image, halves, stride=(2, 3), padding=(2, 1), dilation=(1, 2), groups=2),
    }


def folds() -> dict[str, torch.Tensor]:
    terms = (draw(2, 5, 3) * 2).round()
    terms[1, 2, 1] = torch.nan
    return {
        "terms": terms,
        "sum": terms.sum(1),
        "product": terms.prod(1),
        "min": terms.amin(1),
        "max": terms.amax(1),
        "argmax": terms.argmax(1),
        "scan_sum": terms.cumsum(1),
        "scan_product": terms.cumprod(1),
        "scan_min": terms.cummin(1).values,
        "scan_max": terms.cummax(1).values,
    }


torch.manual_seed(0)
tensors = products() | rows() | attention() | convolutions() | folds()
np.savez(sys.argv[1], **{name: tensor.contiguous().numpy() for name, tensor in tensors.items()})
