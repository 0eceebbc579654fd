#!/usr/bin/env bash
# The steps of a release that are more than one command. The Makefile calls them, and docs/releasing.md explains them.
set -euo pipefail
cd "$(dirname "$0")/.."

# archive BINARY NAME
archive() {
  local folder=dist/$2
  rm -rf "$folder"
  mkdir -p "$folder"
  cp -R "$1" charts crds deploy docs examples README.md LICENSE "$folder"
  # krew refuses an archive that has a link.
  cat >"$folder/kubectl-platen" <<'SCRIPT'
#!/bin/sh
exec "$(dirname "$(readlink -f "$0")")/platen" "$@"
SCRIPT
  chmod +x "$folder/kubectl-platen"
  tar -czf "$folder.tar.gz" -C dist "$2"
  rm -r "$folder"
}

# push_index ENGINE IMAGE
push_index() {
  local parts=("$2-amd64" "$2-arm64")
  if [ "$1" = docker ]; then
    docker buildx imagetools create --tag "$2" "${parts[@]}"
  else
    "$1" manifest create "$2" "${parts[@]/#/docker://}"
    "$1" manifest push --all --rm "$2" "docker://$2"
  fi
}

# krew_manifest VERSION URL
krew_manifest() {
  cat <<YAML
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: platen
spec:
  version: v$1
  homepage: ${2%/releases/*}
  shortDescription: Submit Workloads, and follow rollouts and releases
  platforms:
YAML
  local file name os arch
  for file in "dist/platen-$1"-*.tar.gz; do
    name=$(basename "$file" .tar.gz)
    IFS=- read -r os arch <<<"${name#"platen-$1-"}"
    arch=${arch/x86_64/amd64}
    cat <<YAML
    - selector:
        matchLabels: {os: $os, arch: ${arch/aarch64/arm64}}
      uri: $2/$name.tar.gz
      sha256: "$(sha256sum "$file" | cut -d' ' -f1)"
      files:
        - {from: $name/platen, to: .}
        - {from: $name/LICENSE, to: .}
      bin: platen
YAML
  done
}

# files VERSION IMAGE URL: the archives of every platform are in dist/ by now, that of this machine among them.
files() {
  local own
  own=platen-$1-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m)
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  tar -xzf "dist/$own.tar.gz" -C "$scratch"
  "$scratch/$own/platen" manifests --image "$2" >dist/install.yaml

  local values=$scratch/$own/charts/platen/values.yaml
  sed "s|^  repository: platen$|  repository: ${2%:*}|" charts/platen/values.yaml >"$values"
  helm package "${values%/*}" --destination dist

  SYFT_CHECK_FOR_APP_UPDATE=false syft scan file:Cargo.lock --quiet --source-name platen --source-version "$1" \
    --output "spdx-json=dist/platen-$1.spdx.json"
  krew_manifest "$1" "$3" >dist/krew.yaml
  (cd dist && sha256sum "platen-$1"[-.]* install.yaml krew.yaml >checksums.txt)
}

case $1 in
  archive) archive "${@:2}" ;;
  push-index) push_index "${@:2}" ;;
  files) files "${@:2}" ;;
  *) echo "error: $1 is no step of a release" >&2 && exit 2 ;;
esac
