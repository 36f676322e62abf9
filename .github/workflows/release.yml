name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yml
  scheduled:
    uses: ./.github/workflows/scheduled.yml
  release:
    needs: [ci, scheduled]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          # The version comes from the tags.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          # The newest patch of the minor release, for its security fixes.
          go-version: "1.26"
          check-latest: true
          # Nothing that another run wrote goes into a release.
          cache: false
      - run: make dist
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/* packaging/kubernetes/*.yaml
        env:
          GH_TOKEN: ${{ github.token }}
