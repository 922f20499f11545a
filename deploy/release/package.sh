#!/usr/bin/env bash
# Packs a built binary, with the manual and the manifests, into OUT/corbel-VERSION-PLATFORM.tar.gz, and lists
# every corbel-* there in OUT/SHA256SUMS. The same inputs give the same bytes. It needs GNU tar.
set -euo pipefail
export LC_ALL=C
if [ $# -ne 2 ] || [ ! -f "$1" ] || [ ! -x "$1" ]; then
  echo "usage: $0 BINARY OUT, where BINARY runs on this machine" >&2
  exit 2
fi
repository=$(cd "$(dirname "$0")/../.." && pwd)
binary=$(realpath "$1")
version=$("$binary" --version)
version=${version#corbel }
if ! grep -qxF "appVersion: $version" "$repository/deploy/chart/Chart.yaml"; then
  echo "$1 is version $version, and the chart's appVersion is not" >&2
  exit 1
fi
name="corbel-$version-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m)"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$stage/$name" "$2"
cp "$binary" "$stage/$name/corbel"
(cd "$repository" && cp -RP LICENSE README.md docs compositions crds deploy "$stage/$name")
tar --create --directory "$stage" --sort=name --owner=0 --group=0 --numeric-owner --mode=u+w,go=rX \
  --mtime="@${SOURCE_DATE_EPOCH:-0}" "$name" | gzip --no-name >"$stage/archive"
mv "$stage/archive" "$2/$name.tar.gz"

cd -- "$2"
sha256sum corbel-* >SHA256SUMS
echo "$2/$name.tar.gz"
