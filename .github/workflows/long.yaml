name: long suites

on:
  schedule:
  - cron: "17 2 * * 6"
  workflow_dispatch:

permissions:
  contents: read

env:
  AWS_EC2_METADATA_DISABLED: "true"
  AWS_ACCESS_KEY_ID: testing
  AWS_SECRET_ACCESS_KEY: testing
  AWS_ENDPOINT_URL: http://127.0.0.1:9

jobs:
  suite:
    strategy:
      fail-fast: false
      matrix:
        command:
        - cargo test --workspace --locked --test e2e full_sweep -- --ignored --nocapture
        - cargo test --workspace --locked --test e2e faults::churn -- --ignored --nocapture
        - CORBEL_TEST_PATIENCE=30 cargo test --workspace --locked --test e2e without_safeguards -- --ignored --nocapture
        - cargo test --workspace --locked --test e2e tofu:: -- --ignored --nocapture
        - CORBEL_MODEL_CASES=50000 PROPTEST_RNG_SEED="$GITHUB_RUN_NUMBER" cargo test --locked -p corbel-sim
        - tests/weaken-planner.py
    runs-on: ubuntu-24.04
    steps:
    - uses: actions/checkout@v4
    - run: rustup default 1.95
    - run: ${{ matrix.command }}
