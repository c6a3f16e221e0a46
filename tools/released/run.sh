#!/usr/bin/env bash
# Runs the released version's tests, unchanged, on today's crate. They are those that use only the public API, with
# their table snapshots, their pinned seeds and the samples in their manual.
set -euo pipefail
release=2320134
here=$(cd "$(dirname "$0")" && pwd)
cd "$here/../.."
checkout=$PWD
crate=$checkout/target/released

git cat-file -e "$release^{commit}" 2>/dev/null || {
    echo "The released commit $release is not in this clone. If the clone is shallow, run: git fetch --unshallow" >&2
    exit 1
}

# git gives each file the time of its commit, so unpacking it again rebuilds nothing.
rm -rf "$crate"
mkdir -p "$crate"
git archive "$release" README.md cuda-requirements.txt docs kernels src/manual.rs examples/cublas.rs examples/downstream \
    tests/{checks,faulty,language,references,renamed,runtime,suites} | tar -x -C "$crate"
cp -p "$here/manifest.toml" "$crate/Cargo.toml"
cp -p "$here"/{advice,seeds}.rs "$crate/tests"
cp -p Cargo.lock "$crate"
git show "$release:gputest-runtime/src/check/tests/mod.rs" |
    sed -n '/^fn seeded_values_are_pinned/,/^}/p' | sed '1i #[test]' >"$crate/seeded_values_are_pinned.rs"

# The two crates that stand for users' own become members of this workspace, and depend on the checkout.
sed -i -e 's|path = "../.."|path = "../../../.."|' -e '/^\[profile/,$d' \
    "$crate"/{tests/renamed,examples/downstream}/Cargo.toml

# The wording of reports and of compile errors may change, so the tests that pin it are left out. So is the one
# which pins that the simulator refuses to give a stream, as it now gives one.
unset GPUTEST_SEED
INSTA_UPDATE=no "${CARGO:-cargo}" test --manifest-path "$crate/Cargo.toml" --target-dir "$checkout/target" \
    --workspace --all-features -- --skip reports:: --skip does_not_compile --skip the_simulator_has_no_stream
