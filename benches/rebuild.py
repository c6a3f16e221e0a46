"""Times the rebuild of a file of 500 cases, declared with gputest's macro and written out by hand.

Usage: python3 benches/rebuild.py
"""

import os
import resource
import shutil
import statistics
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CRATE = ROOT / "target" / "rebuild"
TYPES = ["f16", "bf16", "f32", "f64", "i32"]
SIZES = range(1, 101)
ROUNDS = 7

PROFILE_LINES = (ROOT / "README.md").read_text().split("[profile.dev.package]")[1].split("```")[0]
MANIFEST = f"""
[package]
name = "rebuild"
edition = "2024"

[dependencies]
gputest.path = "../.."

[workspace]

[profile.dev.package]{PROFILE_LINES}"""


def function(edit: int) -> str:
    """The test's function. Each round changes a number in it, as an edit would."""
    return f"""
fn copy<T: Element>(gpu: &Gpu, n: usize) {{
    let x: Vec<T> = gpu.rng().uniform(n, 0..{edit + 10});
    unit_check!(gpu.upload(&x), x);
}}
"""


def declared(edit: int) -> str:
    return f"use gputest::prelude::*;\n#[gpu_typed_test({', '.join(TYPES)}, n = {list(SIZES)})]{function(edit)}"


def by_hand(edit: int) -> str:
    cases = [f"#[test]\nfn copy_{ty}_{n}() {{ copy::<{ty}>(&Gpu::new(), {n}); }}\n" for ty in TYPES for n in SIZES]
    return f"use gputest::prelude::*;\n{function(edit)}{''.join(cases)}"


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def build(name: str, source: str, incremental: bool) -> tuple[float, float]:
    """Returns the seconds that the build took on the clock, and on the processor."""
    (CRATE / "tests" / f"{name}.rs").write_text(source)
    if not incremental:
        for cache in (CRATE / "target" / "debug" / "incremental").glob(f"{name}-*"):
            shutil.rmtree(cache)
    environment = os.environ | {"CARGO_TARGET_DIR": str(CRATE / "target")}
    wall, cpu = time.perf_counter(), children_cpu_seconds()
    subprocess.run(["cargo", "test", "--quiet", "--no-run", "--test", name], cwd=CRATE, env=environment, check=True)
    return time.perf_counter() - wall, children_cpu_seconds() - cpu


def main() -> None:
    (CRATE / "tests").mkdir(parents=True, exist_ok=True)
    (CRATE / "Cargo.toml").write_text(MANIFEST)
    shutil.copy(ROOT / "Cargo.lock", CRATE)
    forms = [declared, by_hand]
    for form in forms:
        build(form.__name__, form(0), incremental=True)

    print(f"{len(TYPES) * len(SIZES)} cases, median of {ROUNDS}")
    for title, incremental in [("after an edit", True), ("with no incremental cache", False)]:
        rounds = [[build(form.__name__, form(edit + 1), incremental) for form in forms] for edit in range(ROUNDS)]
        for column, clock in enumerate(["wall", "CPU"]):
            ours, theirs = (statistics.median(times[form][column] for times in rounds) for form in range(len(forms)))
            print(f"{title}, {clock}: declared {ours:.2f} s, by hand {theirs:.2f} s, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
