name: Scheduled tests

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:
  workflow_call:

permissions:
  contents: read

jobs:
  lab:
    name: make ${{ matrix.arguments }}
    strategy:
      fail-fast: false
      matrix:
        arguments:
          - test-slow
          - test-lab PKGS=./test/nodes LAB_PROXY_MODE=nftables
          # The oldest minor version that the chart and the manual allow.
          - test-lab PKGS=./test/nodes LAB_KUBE_VERSION=1.30.3
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          # The test of upgrades builds the previous release from the history.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache-dependency-path: "**/go.sum"
      - run: make ${{ matrix.arguments }}

  simulate:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: make simulate

  soak:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: make soak TIME=1h

  test-vm:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    # Debian packages Vagrant. The privileges are for namespaces and KVM.
    container:
      image: golang:1.26-bookworm
      options: --privileged
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: make test-vm
      - run: make compare-vm
