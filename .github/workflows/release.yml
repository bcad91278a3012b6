# Publishes an archive for each platform when a version's tag is pushed. The actions under actions/ use the same tag.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        # Each is built on its own platform, so that it can be tried. A static Linux binary could not load plugins.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install the oldest Rust that is supported
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal --no-self-update
          rustup default "$version"
      - run: cargo build --profile dist --locked --package flakehost
      - name: Check that the tag is the version
        run: test "$(target/dist/flakehost --version)" = "flakehost ${GITHUB_REF_NAME#v}"
      - if: matrix.runner == 'ubuntu-22.04'
        run: scripts/check-install
      - run: scripts/archive target/dist/flakehost dist
      - uses: actions/upload-artifact@v4
        with:
          name: archive-${{ matrix.runner }}
          path: dist/*
          if-no-files-found: error

  semver:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Install the oldest Rust that is supported, and the checker
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal --no-self-update
          rustup default "$version"
          cargo install --locked "cargo-semver-checks@$(sed -n 's/^tool_version=//p' scripts/check-semver)"
      - run: scripts/check-semver

  publish:
    needs: [build, semver]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: archive-*
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum flakehost-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes flakehost-* SHA256SUMS
