name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    # The recipes install what they need from Debian, and the tests sample with perf_event_open.
    container:
      image: rust:bookworm
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      # For Go 1.26 and each CPython.
      - uses: mamba-org/setup-micromamba@v2
      # Ubuntu restricts both for ordinary users. The runner's kernel serves this job alone.
      - name: Allow perf events and ptrace
        run: |
          echo 2 >/proc/sys/kernel/perf_event_paranoid
          echo 0 >/proc/sys/kernel/yama/ptrace_scope
      - run: .ci/run
