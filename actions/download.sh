# shellcheck shell=bash
# Sourced by setup.sh, in the root of the action's repository: gets the binary from that repository's release.

fail() {
  echo "::error::$1"
  exit 1
}

runner_target() {
  case ${RUNNER_OS:-}-${RUNNER_ARCH:-} in
    Linux-X64) echo x86_64-unknown-linux-gnu ;;
    Linux-ARM64) echo aarch64-unknown-linux-gnu ;;
    macOS-X64) echo x86_64-apple-darwin ;;
    macOS-ARM64) echo aarch64-apple-darwin ;;
    Windows-X64) echo x86_64-pc-windows-msvc ;;
  esac
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d' ' -f1
}

# fetch URL FILE: whether the server has that file for us. A fault of the server or the network ends the step.
fetch() {
  local status
  status=$(curl --silent --show-error --location --proto-redir "=https,${1%%:*}" --retry 3 --connect-timeout 20 \
    --max-time 300 --write-out '%{http_code}' --output "$2" "$1") || status=none
  case $status in
    200) return 0 ;;
    401 | 403 | 404) return 1 ;;
  esac
  fail "Cannot download $1 (HTTP status: $status). Re-run the job, or set FLAKEHOST_BIN to a binary."
}

# listed_checksum FOLDER NAME: what the folder's SHA256SUMS says of that file, if anything.
listed_checksum() {
  tr -d '\r*' <"$1/SHA256SUMS" | awk -v name="$2" '$2 == name { print tolower($1) }'
}

# is_intact FOLDER NAME: whether the file is there, and has the listed checksum.
is_intact() {
  [ -f "$1/$2" ] && [ -f "$1/SHA256SUMS" ] && [ "$(sha256 <"$1/$2")" = "$(listed_checksum "$1" "$2")" ]
}

# fetch_release URL FOLDER NAME REF: whether the release at the URL is of that revision, and has that archive.
fetch_release() {
  local url=$1 folder=$2 name=$3 ref=$4
  # A branch or a later commit has the last release's version too, but other code.
  if [ "$ref" != "${url##*/}" ]; then
    [[ $ref =~ ^[0-9a-f]{40,}$ ]] && fetch "$url/COMMIT" "$folder/COMMIT" && grep -qi "^$ref" "$folder/COMMIT" || return 1
  fi
  fetch "$url/SHA256SUMS" "$folder/SHA256SUMS" && [ -n "$(listed_checksum "$folder" "$name")" ] &&
    fetch "$url/$name" "$folder/$name"
}

# download BINARY: puts the release's binary there. It leaves nothing when there is none for this revision and runner.
download() {
  local target repository ref tag url name cache stage
  target=$(runner_target)
  # A runner unpacks an action in _actions/OWNER/REPO/REF. Inside another composite action, `github.action_repository`
  # and `github.action_ref` would name that one.
  [[ -n $target && $PWD =~ /_actions/([^/]+/[^/]+)/([^/]+)$ ]] || return 0
  repository=${BASH_REMATCH[1]} ref=${BASH_REMATCH[2]}
  tag=v$(sed -n 's/^version = "\(.*\)".*/\1/p' Cargo.toml)
  url=${FLAKEHOST_RELEASES:-$GITHUB_SERVER_URL/$repository/releases/download}
  url=${url%/}/$tag
  name=flakehost-$target.tar.gz
  cache=${RUNNER_TOOL_CACHE:-$RUNNER_TEMP}/flakehost/$tag/$(echo "$url $ref $target" | sha256 | cut -c1-16)
  stage=$(mktemp -d "$RUNNER_TEMP/flakehost-download.XXXXXX")

  # Other jobs can write to the cache, so it is the copy that is checked and unpacked.
  if ! { cp "$cache/SHA256SUMS" "$cache/$name" "$stage" 2>/dev/null && is_intact "$stage" "$name"; }; then
    if ! fetch_release "$url" "$stage" "$name" "$ref"; then
      echo "::notice::No release has $name for $ref, so flakehost is built from source."
      return
    fi
    is_intact "$stage" "$name" || fail "$url/$name does not match its checksum, and was not run. Re-run the job."
    { mkdir -p "$cache" && cp "$stage/SHA256SUMS" "$stage/$name" "$cache"; } || echo "::warning::Cannot write to $cache."
  fi

  # Through stdin, because tar takes a Windows drive letter in an archive's name for a host.
  (cd "$stage" && tar -xz -f - <"$name")
  if "$stage/flakehost/${1##*/}" --version; then
    mkdir -p "${1%/*}"
    mv "$stage/flakehost/${1##*/}" "$1"
  else
    echo "::notice::The release's binary does not run on this system, so flakehost is built from source."
  fi
}
