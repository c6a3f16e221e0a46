# Copy this to .github/workflows/kernels.yml.
name: kernels

on:
  pull_request:
  push:
    branches: [main]

jobs:
  simulator:
    runs-on: ubuntu-latest
    env:
      GPUTEST_DEVICE: sim
    steps:
      - uses: actions/checkout@v4
      - uses: Swatinem/rust-cache@v2
      - uses: taiki-e/install-action@nextest
      - name: Install NVRTC, under NVIDIA's licence
        run: >-
          pip install --no-deps --upgrade --target target/cuda
          nvidia-cuda-nvrtc==13.0.88 nvidia-cuda-runtime==13.0.96 nvidia-cuda-cccl==13.0.85 nvidia-cuda-crt==13.0.88
      - run: cargo nextest run --no-fail-fast
      - name: Keep the arrays and heat maps of failed checks
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: failures
          path: |
            target/gputest
            !target/gputest/ptx

  # Set the repository variable GPUTEST_URL to the git URL from which your Cargo.toml takes gputest.
  coverage:
    if: vars.GPUTEST_URL != ''
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: Swatinem/rust-cache@v2
      - name: Install NVRTC, under NVIDIA's licence
        run: >-
          pip install --no-deps --upgrade --target target/cuda
          nvidia-cuda-nvrtc==13.0.88 nvidia-cuda-runtime==13.0.96 nvidia-cuda-cccl==13.0.85 nvidia-cuda-crt==13.0.88
      - run: cargo install --locked --git "$URL" cargo-gputest
        env:
          URL: ${{ vars.GPUTEST_URL }}
      - run: cargo gputest coverage
      - uses: actions/upload-artifact@v4
        with:
          name: kernel-coverage
          path: target/gputest/lcov.info

  # Set the repository variable GPU_RUNNER to the label of a runner that has a GPU and a CUDA toolkit. It needs no Rust.
  # Pull requests stay off it, since they would run a stranger's code there.
  archive:
    if: vars.GPU_RUNNER != '' && github.event_name == 'push'
    # The tests run only on a glibc at least as new as the one here, so this must be no newer than the GPU runner.
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
      - uses: Swatinem/rust-cache@v2
      - uses: taiki-e/install-action@nextest
      - run: GPUTEST_DEVICE=gpu cargo nextest archive --archive-file tests.tar.zst
      - uses: actions/upload-artifact@v4
        with:
          name: tests
          path: tests.tar.zst

  gpu:
    needs: archive
    runs-on: ${{ vars.GPU_RUNNER }}
    strategy:
      matrix:
        partition: [1, 2]
    env:
      GPUTEST_DEVICE: gpu
      INSTA_WORKSPACE_ROOT: ${{ github.workspace }}
    steps:
      - uses: actions/checkout@v4
      - uses: taiki-e/install-action@nextest
      - uses: actions/download-artifact@v4
        with:
          name: tests
      - run: >-
          cargo-nextest nextest run --archive-file tests.tar.zst --workspace-remap .
          --partition count:${{ matrix.partition }}/2
