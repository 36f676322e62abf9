name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  make:
    name: make ${{ matrix.targets }}
    strategy:
      fail-fast: false
      matrix:
        targets: [lint lint-packaging vet, test, dist]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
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
      - run: make ${{ matrix.targets }}
