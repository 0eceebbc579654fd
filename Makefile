VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
IMAGE ?= platen:$(VERSION)
ENGINE ?= docker
# `release` builds in a third of the time, and gives a larger binary.
PROFILE ?= dist
TARGET := $(or $(CARGO_TARGET_DIR),target)
DIST := platen-$(VERSION)-$(shell uname -s | tr A-Z a-z)-$(shell uname -m)
# Tests mostly wait for the control plane, so more of them can run at once than there are cores.
TEST_THREADS ?= 4

export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: help build demo test lint e2e bench generate image push-image push-index dist release-files push-chart tools

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-13s %s\n", $$1, $$2 }' Makefile

build: ## Build target/release/platen
	cargo build --locked --release

demo: tools ## Run the operator on a private control plane, and show what it does. STAY=1 opens the dashboard
	cargo build --locked --bin platen --example demo
	$(TARGET)/debug/examples/demo $(TARGET)/debug/platen $(if $(STAY),--stay)

test: tools ## Run every test. TEST=name picks some
	@hack/tools.sh kube-controller-manager kube-apiserver-oldest helm lua chromium chromedriver
	cargo test --locked --no-fail-fast -- --test-threads=$(TEST_THREADS) $(TEST)

lint: ## Check format and lints
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	hack/tools.sh shellcheck actionlint
	.tools/bin/shellcheck hack/*.sh hack/e2e/*.sh .ci/run
	.tools/bin/actionlint
	cd web && npm ci --silent && npm run --silent lint

e2e: tools ## Build the image, and run it on a one-node cluster of its own: under kind, or else in a QEMU guest
	@hack/tools.sh helm
	cargo build --locked --bin platen
	hack/e2e/run.sh

bench: tools ## Measure against a plain client (Linux). BENCH=1000 picks the sizes, and PLATEN_BINARY=FILE another build
	cargo bench --locked --profile dist --bench scale --bench kinds --bench releases --bench growth --bench stress --bench limits --bench read_cache -- $(BENCH)

generate: tools ## Write crds/, deploy/platen.yaml, the chart's copies and the manual's pages of flags and fields again
	{ echo '# Generated from config/ by `make generate`.'; KUBECONFIG=/dev/null .tools/bin/kubectl kustomize config; } > deploy/platen.yaml
	cargo run --locked -- crds --output-dir crds
	rm -rf charts/platen/files && mkdir charts/platen/files
	cp -R crds config/rbac.yaml config/roles.yaml deploy/dashboard.yaml deploy/monitoring/alerts.yaml charts/platen/files
	WRITE_REFERENCE=1 cargo test --locked --bin platen cli::reference

image: ## Build the container image. IMAGE names it, and ENGINE may be podman or buildah
	$(ENGINE) build --build-arg PROFILE=$(PROFILE) $(BUILD_FLAGS) --tag $(IMAGE) .

push-image: image ## Build the image for this machine's architecture, and push it
	$(ENGINE) push $(IMAGE)

push-index: ## Push IMAGE as one name for IMAGE-amd64 and IMAGE-arm64, which are pushed already
	hack/release.sh push-index $(ENGINE) $(IMAGE)

dist: ## Pack an optimized binary and the manifests into dist/
	cargo build --locked --profile $(PROFILE)
	hack/release.sh archive $(TARGET)/$(PROFILE)/platen $(DIST)

release-files: tools ## Add install.yaml, the chart, an SBOM, a krew manifest and checksums to dist/. Give IMAGE and URL
	@hack/tools.sh helm syft
	hack/release.sh files $(VERSION) $(IMAGE) $(or $(URL),$(error URL has to say where the files will be))

push-chart: ## Push the chart of dist/ to CHARTS, such as oci://example.com/charts
	helm push dist/platen-$(VERSION).tgz $(CHARTS)

tools: ## Fetch etcd, kube-apiserver, kubectl and ytt into .tools, where they are missing
	@hack/tools.sh etcd kube-apiserver kubectl ytt
