name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make lint

  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
        python: ["3.11"]
        include:
          - os: ubuntu-latest
            python: "3.15"
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Build the wheel, with its kernels, and install it
        run: |
          python -m pip install --quiet --upgrade pip
          python -m pip wheel --no-deps --wheel-dir dist .
          python -m pip install "$(echo dist/*.whl)[dask]" --group dev
      - name: Run the demo outside the checkout
        working-directory: ${{ runner.temp }}
        run: kentroid demo
      - name: Test the installed package
        run: |
          python -m playwright install --with-deps --no-shell chromium
          python -m pytest -n auto --maxprocesses 4 --dist loadfile

  oldest:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make oldest
