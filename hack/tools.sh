#!/usr/bin/env bash
# Makes the named programs available in .tools/bin. One that is in KUBEBUILDER_ASSETS or on PATH is
# linked; any other is installed: at a pinned version, but for what comes from the system's packages.
set -euo pipefail

KUBERNETES=1.34.3
OLDEST_KUBERNETES=1.29.4
ETCD=3.4.16
ENVTEST=1.34.1
YTT=0.52.0
SHELLCHECK=0.11.0
HELM=3.19.0
LUA=5.1.5
KIND=0.30.0
ACTIONLINT=1.7.12
SYFT=1.44.0

tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
bin=$tools/bin
os=$(uname -s | tr '[:upper:]' '[:lower:]')
arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
conda=$(command -v micromamba || command -v mamba || command -v conda || true)
mkdir -p "$bin"

fail() {
  echo "error: $*" >&2
  exit 1
}

# from_conda ENVIRONMENT PROGRAM PACKAGE...
from_conda() {
  local prefix=$tools/$1 name=$2 program=${2%-oldest}
  shift 2
  [ -x "$prefix/bin/$program" ] || "$conda" create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge "$@"
  ln -sf "$prefix/bin/$program" "$bin/$name"
}

# download URL FILE BITS CHECKSUMS_URL
download() {
  local actual sum=("sha$3sum")
  command -v "${sum[0]}" >/dev/null || sum=(shasum -a "$3")
  curl --fail --silent --show-error --location --output "$2" "$1"
  actual=$("${sum[@]}" "$2" | cut -d' ' -f1)
  curl --fail --silent --show-error --location "$4" | grep "$actual" >/dev/null || fail "$1 does not match its checksum"
}

from_envtest() {
  local url=https://github.com/kubernetes-sigs/controller-tools/releases/download/envtest-v$ENVTEST/envtest-v$ENVTEST-$os-$arch.tar.gz
  if [ ! -x "$tools/controller-tools/envtest/$1" ]; then
    download "$url" "$tools/envtest.tar.gz" 512 "$url.sha512"
    tar -xzf "$tools/envtest.tar.gz" -C "$tools"
  fi
  ln -sf "$tools/controller-tools/envtest/$1" "$bin/$1"
}

install_ytt() {
  local release=https://github.com/carvel-dev/ytt/releases/download/v$YTT
  if command -v go >/dev/null; then
    GOBIN=$bin CGO_ENABLED=0 go install -ldflags="-X carvel.dev/ytt/pkg/version.Version=$YTT" "carvel.dev/ytt/cmd/ytt@v$YTT"
  else
    download "$release/ytt-$os-$arch" "$tools/ytt" 256 "$release/checksums.txt"
    install -m 755 "$tools/ytt" "$bin/ytt"
  fi
}

# from_release NAME VERSION
from_release() {
  local url=https://dl.k8s.io/v$2/bin/$os/$arch/${1%-oldest}
  [ "$os" = linux ] || fail "$1 is released only for Linux: install micromamba, or put it on PATH"
  download "$url" "$tools/$1" 256 "$url.sha256"
  install -m 755 "$tools/$1" "$bin/$1"
}

install_helm() {
  local url=https://get.helm.sh/helm-v$HELM-$os-$arch.tar.gz
  if command -v go >/dev/null; then
    from_go "helm.sh/helm/v3/cmd/helm@v$HELM"
  else
    download "$url" "$tools/helm.tar.gz" 256 "$url.sha256sum"
    tar -xzf "$tools/helm.tar.gz" -C "$bin" --strip-components=1 "$os-$arch/helm"
  fi
}

from_go() {
  command -v go >/dev/null || fail "$1 is missing: install Go or micromamba, or put it on PATH"
  GOBIN=$bin CGO_ENABLED=0 go install "$1"
}

# from_system NAME DEBIAN_PACKAGE DEBIAN_PROGRAM [HOMEBREW_FORMULA]
from_system() {
  local as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  if command -v apt-get >/dev/null; then
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install -y -qq --no-install-recommends "$2"
    ln -sf "$(command -v "$3")" "$bin/$1"
  elif [ $# = 4 ] && command -v brew >/dev/null; then
    brew install "$4"
    ln -sf "$(command -v "$4")" "$bin/$1"
  else
    fail "$1 is missing: install it with your package manager"
  fi
}

for program in "$@"; do
  [ -x "$bin/$program" ] && continue
  if found=$(PATH=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$PATH command -v "$program"); then
    ln -sf "$found" "$bin/$program"
    continue
  fi
  echo "Installing $program"
  case $program,${conda:+conda} in
    chromium,*) from_system chromium chromium chromium ;;
    chromedriver,*) from_system chromedriver chromium-driver chromedriver ;;
    ytt,*) install_ytt ;;
    shellcheck,conda) from_conda shellcheck shellcheck "shellcheck=$SHELLCHECK" ;;
    helm,conda) from_conda helm helm "kubernetes-helm=$HELM" ;;
    lua,conda) from_conda lua lua "lua=$LUA" ;;
    actionlint,conda) from_conda actionlint actionlint "actionlint=$ACTIONLINT" ;;
    syft,conda) from_conda syft syft "syft=$SYFT" ;;
    kind,conda) from_conda kind kind "kubernetes-kind=$KIND" ;;
    shellcheck,) from_system shellcheck shellcheck shellcheck shellcheck ;;
    helm,) install_helm ;;
    lua,) from_system lua lua5.1 lua5.1 luajit ;;
    actionlint,) from_go "github.com/rhysd/actionlint/cmd/actionlint@v$ACTIONLINT" ;;
    syft,) from_go "github.com/anchore/syft/cmd/syft@v$SYFT" ;;
    kind,) from_go "sigs.k8s.io/kind@v$KIND" ;;
    kube-apiserver-oldest,conda) from_conda oldest "$program" "kubernetes-server=$OLDEST_KUBERNETES" ;;
    kube-apiserver-oldest,) from_release "$program" "$OLDEST_KUBERNETES" ;;
    *,conda) from_conda kubernetes "$program" "kubernetes-server=$KUBERNETES" "kubernetes-client=$KUBERNETES" "etcd=$ETCD" ;;
    kube-controller-manager, | kube-scheduler, | kubelet, | kube-proxy,) from_release "$program" "$KUBERNETES" ;;
    *) from_envtest "$program" ;;
  esac
done
