VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
IMAGE ?= platen:$(VERSION)
ENGINE ?= docker
TARGET := $(or $(CARGO_TARGET_DIR),target)
DIST := platen-$(VERSION)-$(shell uname -s | tr A-Z a-z)-$(shell uname -m)
# Tests mostly wait for the control plane, so more of them can run at once than there are cores.
TEST_THREADS ?= 4

export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: help build demo test lint bench generate image dist tools

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  make %-9s %s\n", $$1, $$2 }' Makefile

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
	hack/tools.sh shellcheck
	.tools/bin/shellcheck hack/*.sh .ci/run
	cd web && npm ci --silent && npm run --silent lint

bench: tools ## Measure against a plain client (Linux). BENCH=1000 picks the sizes, and PLATEN_BINARY=FILE another build
	cargo bench --locked --profile dist --bench scale --bench kinds --bench releases --bench stress --bench limits --bench read_cache -- $(BENCH)

generate: tools ## Write crds/, deploy/platen.yaml and the manual's pages of flags and fields again
	{ echo '# Generated from config/ by `make generate`.'; KUBECONFIG=/dev/null .tools/bin/kubectl kustomize config; } > deploy/platen.yaml
	cargo run --locked -- crds --output-dir crds
	WRITE_REFERENCE=1 cargo test --locked --bin platen cli::reference

image: ## Build the container image. IMAGE names it, and ENGINE may be podman or buildah
	$(ENGINE) build --tag $(IMAGE) .

dist: ## Pack an optimized binary and the manifests into dist/
	cargo build --locked --profile dist
	rm -rf dist/$(DIST)
	mkdir -p dist/$(DIST)
	cp -RL $(TARGET)/dist/platen charts crds deploy docs examples README.md LICENSE dist/$(DIST)
	ln -s platen dist/$(DIST)/kubectl-platen
	tar -czf dist/$(DIST).tar.gz -C dist $(DIST)

tools: ## Fetch etcd, kube-apiserver, kubectl and ytt into .tools, where they are missing
	@hack/tools.sh etcd kube-apiserver kubectl ytt
