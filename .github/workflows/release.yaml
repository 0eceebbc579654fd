# docs/releasing.md explains this. Set the repository's variable REGISTRY to the host of the registry, and
# REGISTRY_USER and the secret REGISTRY_TOKEN where GitHub's own token is not enough.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
env:
  REGISTRY: ${{ vars.REGISTRY }}
  REGISTRY_USER: ${{ vars.REGISTRY_USER || github.actor }}
  RUSTUP_TOOLCHAIN: "1.95"
jobs:
  names:
    runs-on: ubuntu-24.04
    outputs:
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v4
      - id: names
        name: Check the tag, and name the image
        run: |
          grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml || { echo "The tag is not the version of Cargo.toml"; exit 1; }
          echo "image=${REGISTRY:?set the variable REGISTRY}/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}" >>"$GITHUB_OUTPUT"

  commands:
    needs: names
    strategy:
      matrix:
        # The older Ubuntu has the older glibc, so its binary runs on more systems.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: make dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.runner }}
          path: dist/*.tar.gz

  images:
    needs: names
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, arch: amd64}
          - {runner: ubuntu-24.04-arm, arch: arm64}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      IMAGE: ${{ needs.names.outputs.image }}-${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
      - run: docker login "$REGISTRY" --username "$REGISTRY_USER" --password-stdin <<<"$TOKEN"
        env:
          TOKEN: ${{ secrets.REGISTRY_TOKEN || github.token }}
      - run: make push-image

  publish:
    needs: [names, commands, images]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      IMAGE: ${{ needs.names.outputs.image }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: dist-*
          path: dist
          merge-multiple: true
      - run: make release-files URL="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
      # Helm reads Docker's login too.
      - run: docker login "$REGISTRY" --username "$REGISTRY_USER" --password-stdin <<<"$TOKEN"
        env:
          TOKEN: ${{ secrets.REGISTRY_TOKEN || github.token }}
      - run: make push-index push-chart CHARTS="oci://${IMAGE%/*}/charts"
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
