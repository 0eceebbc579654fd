#!/usr/bin/env bash
# `make e2e`: builds the image, starts a one-node cluster of its own, and runs scenario.sh there.
# It never reads your kubeconfig, and it removes the cluster when it ends.
set -euo pipefail
cd "$(dirname "$0")/../.."

STATE=$(mktemp -d)
export STATE IMAGE=localhost/platen:e2e APP_IMAGE=localhost/busybox:e2e
export KUBECONFIG=$STATE/admin.kubeconfig KUBECACHEDIR=$STATE/kubectl
trap 'rm -rf "$STATE"' EXIT

if docker info >/dev/null 2>&1; then
  hack/e2e/kind.sh hack/e2e/scenario.sh
else
  hack/e2e/qemu.sh hack/e2e/scenario.sh
fi
