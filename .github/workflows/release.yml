# Publishes an archive, a wheel and an npm package for each platform when a version's tag is pushed. The actions under
# actions/ use the same tag. docs/install.md says what to set up first.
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
  version:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that Cargo.toml names this tag and this repository
        run: |
          grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
          grep -Fx "repository = \"$GITHUB_SERVER_URL/$GITHUB_REPOSITORY\"" Cargo.toml

  build:
    needs: version
    strategy:
      matrix:
        # Each is built on its own platform, so that it can be tried.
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
      - run: scripts/build-release dist
      - run: node npm/pack.js dist
      - name: Check that the wheel installs, and has the tag's version
        run: test "$(pipx run --spec dist/*.whl flakehost --version)" = "flakehost ${GITHUB_REF_NAME#v}"
      - if: runner.os == 'Linux'
        run: FLAKEHOST_DIST=dist scripts/check-install wheel uvx npm archive
      - if: matrix.runner == 'ubuntu-22.04'
        run: scripts/check-install checkout git packages
      - name: Keep one copy of the npm launcher
        if: matrix.runner != 'ubuntu-22.04'
        run: rm "dist/flakehost-${GITHUB_REF_NAME#v}.tgz"
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.runner }}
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
          pattern: dist-*
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          # By this an action that is pinned to a commit knows its release.
          echo "$GITHUB_SHA" >COMMIT
          sha256sum flakehost-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes flakehost-* SHA256SUMS COMMIT

  pypi:
    needs: publish
    runs-on: ubuntu-latest
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: dist-*
          merge-multiple: true
      - run: mkdir dist && mv ./*.whl dist
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          skip-existing: true

  npm:
    needs: publish
    runs-on: ubuntu-latest
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: dist-*
          merge-multiple: true
      - name: Publish the binaries, and then the launcher that needs them
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          version=${GITHUB_REF_NAME#v}
          for package in flakehost-*-"$version".tgz "flakehost-$version.tgz"; do
            # A job that is re-run goes on where it stopped.
            name=$(tar -xzOf "$package" package/package.json | jq -r .name)
            if [ -z "$(npm view "$name@$version" version 2>/dev/null)" ]; then
              npm publish "./$package" --access public --provenance
            fi
          done
