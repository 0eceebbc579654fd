#!/usr/bin/env bash
# Runs a command against a kind cluster that has the images.
set -euo pipefail

hack/tools.sh kind
make image ENGINE=docker IMAGE="$IMAGE"
docker pull busybox:1.37
docker tag busybox:1.37 "$APP_IMAGE"

name=platen-e2e-$$
trap 'kind delete cluster --name "$name"' EXIT
kind create cluster --name "$name" --kubeconfig "$KUBECONFIG" --wait 5m
kind load docker-image --name "$name" "$IMAGE" "$APP_IMAGE"
"$@"
