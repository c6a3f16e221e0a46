"""Writes the PTX in this folder, and in launches.json what each launch needs. It needs Triton 3.9 and no GPU."""

import json
from pathlib import Path
from typing import Any

import attention
import product
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

FOLDER = Path(__file__).resolve().parent
# A CUDA 13.0 driver refuses PTX that is newer than 9.0.
OPTIONS = {"num_warps": 4, "num_stages": 3, "enable_fp_fusion": True, "ptx_version": 90}
PRODUCT = {"SIDE": 64, "DEPTH": 32}
ATTENTION = {"QUERIES": 64, "KEYS": 32, "WIDTH": 64}


def generate(function: triton.JITFunction[Any], types: list[str], constants: dict[str, int]) -> dict[str, Any]:
    signature = dict(zip(function.arg_names, types + ["constexpr"] * len(constants), strict=True))
    # Triton's launcher notes which arguments are multiples of 16. Without that, loads are neither wide nor pipelined.
    multiples = [name for name, kind in signature.items() if kind[0] == "*" or (kind == "i32" and name in ("n", "k"))]
    hints = {(function.arg_names.index(name),): [["tt.divisibility", 16]] for name in multiples}
    source = ASTSource(function, signature, constants, hints)
    kernel = triton.compile(source, target=GPUTarget("cuda", 90, 32), options=OPTIONS)  # type: ignore[no-untyped-call]

    ptx = kernel.asm["ptx"].replace(str(FOLDER), "kernels/producers/triton_sm90")
    (FOLDER / f"{kernel.name}.ptx").write_text(ptx.replace(str(Path(triton.__file__).parent), "triton"))
    return {
        "threads": 32 * kernel.metadata.num_warps,
        "shared_bytes": kernel.metadata.shared,
        "scratch_bytes": kernel.metadata.global_scratch_size,
        "tiles": [descriptor["block_size"] for descriptor in kernel.metadata.tensordesc_meta or []],
        "swizzles": [descriptor["swizzle"] for descriptor in kernel.metadata.tensordesc_meta or []],
    }


def main() -> None:
    matrices = ["*fp16", "*fp16", "*fp32", "i32", "i32", "i32"]
    matrix_tiles = ["tensordesc<fp16[64,32]>", "tensordesc<fp16[32,64]>", "tensordesc<fp32[64,64]>", "i32"]
    head = ["*fp16"] * 4 + ["i32"]
    head_tiles = [f"tensordesc<fp16[{rows},64]>" for rows in (64, 32, 32, 64)]
    kernels: list[tuple[triton.JITFunction[Any], list[str], dict[str, int]]] = [
        (product.product_by_pointers, matrices, PRODUCT),
        (product.product_by_host_descriptors, matrix_tiles, PRODUCT),
        (product.product_by_device_descriptors, matrices, PRODUCT),
        (attention.attention_by_pointers, head, ATTENTION),
        (attention.attention_by_host_descriptors, head_tiles, ATTENTION),
        (attention.attention_by_device_descriptors, head, ATTENTION),
    ]
    lines = [f'  "{kernel[0].__name__}": {json.dumps(generate(*kernel))}' for kernel in kernels]
    (FOLDER / "launches.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


main()
