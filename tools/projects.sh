#!/usr/bin/env bash
# Runs other projects' own tests on the simulator. Each crate comes from the registry into target/projects, and gets
# gputest as a dependency, the README's profile lines, and one line of code.
# Usage: projects.sh [cudarc|cubecl-cuda|candle-core]...   candle needs nvcc on the PATH.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$checkout/target/projects
cargo=${CARGO:-cargo}
export GPUTEST_DEVICE=sim

# Enters a fresh copy of a crate. Its files keep their times, so a second run rebuilds little.
enter() {
    local name=$1 version=$2
    rm -rf "${work:?}/$name" "$work/fetch"
    mkdir -p "$work/fetch/src" && touch "$work/fetch/src/lib.rs"
    printf '[workspace]\n[package]\nname = "fetch"\nedition = "2024"\n[dependencies]\n%s = "=%s"\n' "$name" "$version" \
        >"$work/fetch/Cargo.toml"
    "$cargo" metadata --quiet --format-version=1 --manifest-path "$work/fetch/Cargo.toml" >"$work/fetch/metadata.json"
    cp -rp "$(dirname "$(grep -o "\"manifest_path\":\"[^\"]*/$name-$version/Cargo.toml" "$work/fetch/metadata.json" | cut -d'"' -f4)")" "$work/$name"
    cd "$work/$name"
    printf '\n[workspace]\n\n[dev-dependencies.gputest]\npath = "../../.."\n\n' >>Cargo.toml
    sed -n '/^\[profile.dev.package\]/,/^```/p' "$checkout/README.md" | grep -v '```' >>Cargo.toml
    printf '\n#[cfg(test)]\ngputest::simulate_cuda!();\n' >>src/lib.rs
}

test_crate() { "$cargo" test --lib --target-dir "$work/target" "$@"; }

[ $# -gt 0 ] || set -- cudarc cubecl-cuda candle-core
for project; do
    case $project in
    cudarc)
        enter cudarc 0.19.10
        # These time a kernel, a copy or the host's reads.
        skipped=(test_par_launch test_multi_stream_ test_pinned_copy_is_faster test_default_pinned_host_reads_are_faster)
        # The first compiles for sm_53, which NVRTC 13 refuses on any machine. The others are not among cuBLAS's products.
        skipped+=(test_launch_with_half asum grouped_gemm)
        test_crate --no-default-features --features std,driver,nvrtc,cublas,curand,f16,dynamic-loading,cuda-13000 \
            -- "${skipped[@]/#/--skip=}"
        ;;
    cubecl-cuda)
        enter cubecl-cuda 0.10.0
        # This file turns on a mode of CubeCL's in which one test fails on a GPU too.
        rm cubecl.toml
        # These four have true findings, which tests/README.md explains. Each must fail alone with its own.
        findings=(
            "tests::test_sync_plane race"
            "tests::test_finished_sync_cube race"
            "tests::test_cubecl_std::reinterpret_slice_f16::shared_memory::write_from_i8x4 out_of_bounds"
            "tests::test_cmma_simple_1_vectorized_offset misaligned"
        )
        skipped=("${findings[@]% *}")
        test_crate -- --exact "${skipped[@]/#/--skip=}"
        for finding in "${findings[@]}"; do
            ! test_crate -- --exact "${finding% *}" >"$work/log" 2>&1 || { cat "$work/log" && exit 1; }
            grep -F "finding in ${finding% *}: ${finding#* } in kernel" "$work/log"
        done
        ;;
    candle-core)
        enter candle-core 0.11.1
        sed -i '/^\[dev-dependencies.gputest\]/a features = ["linked-cuda"]' Cargo.toml
        suites=({tensor,conv,pool,matmul,grad,quantized,bilinear,layout}_tests)
        for suite in "${suites[@]}"; do printf '\ngputest::simulate_cuda!();\n' >>"tests/$suite.rs"; done
        # The other tests use only the CPU. The one that is skipped does nothing unless there are two devices.
        REAL_NVCC=$(command -v nvcc) KEPT=$work/candle-kernels PATH=$checkout/tools/projects:$PATH \
            CUDA_COMPUTE_CAP=80 CUDAFORGE_THREADS=$(nproc) \
            test_crate --features cuda "${suites[@]/#/--test=}" -- gpu cuda allocates_twice --skip transfers_cuda_to_device
        ;;
    *) echo "unknown project: $project" >&2 && exit 2 ;;
    esac
done
