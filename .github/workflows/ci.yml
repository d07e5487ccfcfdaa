name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    runs-on: ubuntu-latest
    # Debian, because Ubuntu ships Chromium only as a snap.
    container: python:${{ matrix.python }}-bookworm
    timeout-minutes: 40
    env:
      PIP_NO_CACHE_DIR: "1" # A second copy of torch's wheels would fill the disk.
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2 # For MinIO.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  other-systems:
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install -e . pytest hypothesis
      - run: audit demo
      - run: pytest tests/compute tests/checks/data/test_split_leakage.py tests/evidence/test_growth.py
