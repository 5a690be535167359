name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: ~/.cache/provingfleet
          key: tools-${{ runner.arch }}-${{ hashFiles('operator/provingfleet/sandbox/tools.py') }}
      - run: .ci/run
      - name: The lock file is current
        run: .tools/bin/uv lock --check

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - run: docker build -f operator/Dockerfile -t provingfleet .
      - run: docker run --rm --read-only --tmpfs /tmp provingfleet run --help
