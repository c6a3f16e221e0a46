#!/usr/bin/env bash
# Runs other projects' own tests on the simulator. Each crate comes from the registry into target/projects, and gets
# gputest as a dependency, the README's profile lines, and the one line in the file of its name here.
# Usage: run.sh [cudarc|cubecl-cuda]...
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
checkout=$(cd "$here/../.." && pwd)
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
    sed -n '/^\[profile.dev.package\]/,/^```/p' "$checkout/README.md" | grep -v -e '```' -e '^cudarc' >>Cargo.toml
    cat "$here/$name.rs" >>src/lib.rs
}

test_crate() { "$cargo" test --lib --target-dir "$work/target" "$@"; }

[ $# -gt 0 ] || set -- cudarc cubecl-cuda
for project; do
    case $project in
    cudarc)
        enter cudarc 0.19.10
        # The first five time a kernel, a copy or the host's reads. The simulator has no `asum` or grouped products.
        skipped=(test_par_launch test_multi_stream_concurrent_reads test_multi_stream_writes_block test_pinned_copy_is_faster
            test_default_pinned_host_reads_are_faster asum grouped_gemm)
        test_crate --no-default-features --features std,driver,nvrtc,cublas,curand,f16,dynamic-loading,cuda-13000 \
            -- "${skipped[@]/#/--skip=}"
        ;;
    cubecl-cuda)
        enter cubecl-cuda 0.10.0
        test_crate
        ;;
    *) echo "unknown project: $project" >&2 && exit 2 ;;
    esac
done
