name: test

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
    # The upgrade test builds the last release from the history.
    - uses: actions/checkout@v4
      with: {fetch-depth: 0}
    - run: rustup default 1.95
    - uses: actions/cache@v4
      with:
        path: |
          ~/.cache/corbel
          ~/.cache/corbel-ci
          ~/.cargo/registry
        key: test-${{ hashFiles('Cargo.lock', '.ci/run') }}
        restore-keys: test-
    - run: .ci/run
