"""Installs NVIDIA's pinned wheels into target/cuda, unless a whole toolkit is already there to be found.

With `--print-bin`, it prints the folder of that toolkit's nvcc, which a build script needs on its PATH.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DESTINATION = ROOT / "target" / "cuda"


def toolkit() -> Path | None:
    """The first that has both compilers and cuobjdump, which this project's own tests use."""
    named = [os.environ.get(name) for name in ["GPUTEST_CUDA_HOME", "CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"]]
    for prefix in map(Path, filter(None, [*named, str(DESTINATION), "/usr/local/cuda", "/opt/cuda"])):
        for home in [prefix, *prefix.glob("nvidia/cu1?"), *prefix.glob("lib/python3*/site-packages/nvidia/cu1?")]:
            if all(any(home.glob(part)) for part in ["bin/nvcc", "bin/cuobjdump", "lib*/libnvrtc.so.*"]):
                return home
    return None


def main() -> None:
    home = toolkit()
    if sys.argv[1:] == ["--print-bin"]:
        if not home:
            sys.exit("No toolkit has nvcc, cuobjdump and NVRTC. `make cuda` installs them, unless GPUTEST_CUDA_HOME is set.")
        print(home.absolute() / "bin")
        return
    # gputest looks nowhere else when this is set, so installing elsewhere would not help.
    if home or os.environ.get("GPUTEST_CUDA_HOME"):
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
