#!/usr/bin/env bash
# Makes the named programs available in .tools/bin. One that is in KUBEBUILDER_ASSETS or on PATH is
# linked; any other is installed: at a pinned version, but for the browser, which is the system's.
set -euo pipefail

KUBERNETES=1.34.3
OLDEST_KUBERNETES=1.29.4
ETCD=3.4.16
ENVTEST=1.34.1
YTT=0.52.0
SHELLCHECK=0.11.0
HELM=3.19.0
LUA=5.1.5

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

install_browser() {
  local as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  command -v apt-get >/dev/null || fail "the dashboard's tests need chromium and chromedriver on PATH: install them with your package manager"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends chromium chromium-driver
  ln -sf "$(command -v "$1")" "$bin/$1"
}

for program in "$@"; do
  [ -x "$bin/$program" ] && continue
  if found=$(PATH=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$PATH command -v "$program"); then
    ln -sf "$found" "$bin/$program"
    continue
  fi
  echo "Installing $program"
  case $program,${conda:+conda} in
    chromium,* | chromedriver,*) install_browser "$program" ;;
    ytt,*) install_ytt ;;
    shellcheck,conda) from_conda shellcheck shellcheck "shellcheck=$SHELLCHECK" ;;
    helm,conda) from_conda helm helm "kubernetes-helm=$HELM" ;;
    lua,conda) from_conda lua lua "lua=$LUA" ;;
    shellcheck, | helm, | lua,) fail "$program is missing: install it with your package manager, or install micromamba" ;;
    kube-apiserver-oldest,conda) from_conda oldest "$program" "kubernetes-server=$OLDEST_KUBERNETES" ;;
    kube-apiserver-oldest,) from_release "$program" "$OLDEST_KUBERNETES" ;;
    *,conda) from_conda kubernetes "$program" "kubernetes-server=$KUBERNETES" "kubernetes-client=$KUBERNETES" "etcd=$ETCD" ;;
    kube-controller-manager,) from_release "$program" "$KUBERNETES" ;;
    *) from_envtest "$program" ;;
  esac
done
