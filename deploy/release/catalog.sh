#!/usr/bin/env bash
# Builds each API of the catalog as a package, and pushes it to REPOSITORY/NAME at the binary's version.
set -euo pipefail
if [ $# -lt 2 ] || [ $# -gt 3 ] || [ ! -f "$1" ] || [ ! -x "$1" ]; then
  echo "usage: $0 BINARY REPOSITORY [VERSION], such as ./corbel registry.example.org/catalog" >&2
  exit 2
fi
catalog=$(cd "$(dirname "$0")/../../compositions" && pwd)
binary=$(realpath "$1") repository=$2
version=${3:-v$("$binary" --version | cut -d ' ' -f 2)}
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# publish NAME NEEDED...: a package names the registry of what it needs, so its crossplane.yaml is made here.
publish() {
  local name=$1 needed entries=
  for needed in "${@:2}"; do
    entries+="{apiVersion: pkg.crossplane.io/v1, kind: Configuration, package: '$repository/$needed', version: '>=$version'},"
  done
  cp -R "$catalog/$name" "$stage"
  cat >"$stage/$name/crossplane.yaml" <<END
apiVersion: meta.pkg.crossplane.io/v1
kind: Configuration
metadata: {name: $name}
spec: {dependsOn: [$entries]}
END
  "$binary" package build "$stage/$name" --output "$stage/$name.xpkg"
  "$binary" package push "$stage/$name.xpkg" "$repository/$name:$version"
}

publish postgresql
publish bucket
publish queue
publish tenant
publish app postgresql bucket queue
