"""Installs NVIDIA's pinned wheels into target/cuda, unless a whole toolkit is already there to be found."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DESTINATION = ROOT / "target" / "cuda"


def is_toolkit(prefix: Path) -> bool:
    """Whether it has both compilers, which this project's own tests use."""
    homes = [prefix, *prefix.glob("nvidia/cu1?"), *prefix.glob("lib/python3*/site-packages/nvidia/cu1?")]
    return any((home / "bin/nvcc").exists() and any(home.glob("lib*/libnvrtc.so.*")) for home in homes)


def main() -> None:
    # gputest looks nowhere else when this is set, so installing elsewhere would not help.
    if os.environ.get("GPUTEST_CUDA_HOME"):
        return
    named = [os.environ.get(name) for name in ["CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"]]
    if any(is_toolkit(Path(prefix)) for prefix in [*named, DESTINATION, "/usr/local/cuda", "/opt/cuda"] if prefix):
        return
    print("Installing NVIDIA's CUDA compilers and headers into target/cuda. They are under NVIDIA's own licence, not")
    print("this project's: see the License.txt in each *.dist-info folder there, and docs/simulator.md.", flush=True)
    # Renamed once it is whole, so that an interrupted install is not taken for a toolkit.
    partial = DESTINATION.with_name("cuda.partial")
    shutil.rmtree(partial, ignore_errors=True)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--disable-pip-version-check"]
    if subprocess.run([*pip, "--target", partial, "--requirement", ROOT / "cuda-requirements.txt"], check=False).returncode:
        sys.exit("pip could not install them. They exist for Linux and Windows, and need Python's pip.")
    shutil.rmtree(DESTINATION, ignore_errors=True)
    partial.rename(DESTINATION)


main()
