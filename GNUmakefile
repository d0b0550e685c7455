ADDRESS := terraform.local/lakeform/iceberg
BINARY := terraform-provider-iceberg
# Each commit builds a version of its own, so a new install never breaks a lock file.
VERSION ?= $(patsubst v%,%,$(shell git describe --tags --exact-match 2>/dev/null || echo 0.0.$$(git rev-list --count HEAD 2>/dev/null || echo 0)))
PACKAGES ?= ./...
WORKLOADS ?= .
SCALE ?= 1
RUNS ?= 3
SEED ?= 1
BINDIR ?= $(or $(shell go env GOBIN),$(shell go env GOPATH)/bin)

# A cold build takes minutes, so every target compiles with the same flags and shares one cache.
export CGO_ENABLED := 0
export LDFLAGS = -s -w -X main.version=$(VERSION) -X github.com/lakeform/$(BINARY)/internal/provider.Address=$(ADDRESS)
export ADDRESS VERSION
# The linter caches findings by content, with their absolute paths. Shared between checkouts,
# it would look for a nolint comment in the other one, and fail once that is gone.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
# `make lint` vets. Here it would analyse every dependency again.
GO_TEST := go test -count=1 -timeout 60m -vet=off
# The race build compiles every dependency again, and a race report needs no debug information.
RACE_TEST := CGO_ENABLED=1 $(GO_TEST) -race -gcflags=all=-dwarf=false
# Slow tests that another catalog would only repeat: they bring their own, or are about a sink or Temporal.
NOT_ON_REST := Trino|Java|Spark|TestOther|TestSeaweed|TestUpgrade|ImportGenerates|TestTemporal|Kafka
NOT_ON_REST := $(NOT_ON_REST)|TestDatabase|TestCrash(Proxy|PostgreSQL|Group|ObjectStore|OpenSearch)
# The tests that lean most on how the command line behaves: saved plans, imports, functions, modules.
TOFU_TESTS := MainJob|Function|Modules|SavedPlan|Import
RACE_PACKAGES ?= ./internal/storage/fetch ./internal/provider/plancheck ./internal/pipeline/... ./internal/sink/... ./internal/history/expiry
tool = "$$(scripts/tools.sh $(1))/bin/$(2)"

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help build demo install dist release test test-quick test-race test-tools test-sqlite test-rest test-tofu test-install lake-test crash-test bench bench-docs lint lint-go lint-other fmt docs docs-check

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-13s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the provider and worker into bin/
	go build -ldflags "$(LDFLAGS)" -o bin/$(BINARY) .

demo: ## Tell the whole story in .demo/, with no server
	@scripts/demo.sh

install: build ## Install the provider for terraform and tofu, and the worker into BINDIR
	scripts/install.sh bin/$(BINARY) && mkdir -p "$(BINDIR)" && install bin/$(BINARY) "$(BINDIR)/$(BINARY)$(shell go env GOEXE)"

dist: ## Build archives and checksums into dist/; takes PLATFORMS, such as linux_amd64
	scripts/dist.sh $(PLATFORMS)

release:
	$(call tool,goreleaser,goreleaser) release --clean --timeout 2h

test: test-tools test-sqlite test-rest test-tofu test-race ## Install what the tests need, and run them all

test-quick: ## Run every test that needs no server or engine
	go test -short $(PACKAGES)

test-race: ## Run the concurrent packages under the race detector, which needs cgo; takes RACE_PACKAGES
	$(RACE_TEST) $(RACE_PACKAGES)
	$(RACE_TEST) ./internal/changelog -seeds 6
	$(RACE_TEST) -run 'Commit|Fold|Doubt' ./internal/catalog/lake

test-tools:
	@for set in terraform python opensearch opensearch2 trino seaweedfs postgresql pgbouncer moto hive hive4 spark flink iceberg iceberg19 azurite gcs temporal kafka flink-kafka; do scripts/tools.sh $$set >/dev/null || exit; done

test-sqlite: ## Run unit and acceptance tests on SQLite; takes PACKAGES
	$(GO_TEST) $(PACKAGES)

test-rest: ## Run the acceptance tests again on a REST catalog and S3
	ICEBERG_TEST_CATALOG=rest $(GO_TEST) -skip '$(NOT_ON_REST)' ./internal/test/acceptance

test-tofu: ## Run a part of the acceptance tests with OpenTofu
	ICEBERG_TEST_TERRAFORM=tofu $(GO_TEST) -run '$(TOFU_TESTS)' ./internal/test/acceptance

test-install: ## Run the main job from an installed clone of HEAD, and from its archive
	scripts/test-install.sh

lake-test: ## Run the long form of the simulated lake
	$(GO_TEST) -run TestSimulatedLake ./internal/test/acceptance -lake-seeds 12 -lake-steps 50

crash-test: ## Run the long form of the worker's crash tests
	ICEBERG_TEST_CRASHES=long $(GO_TEST) -v -run TestCrash ./internal/test/acceptance

bench: build ## Race the peers; takes WORKLOADS (a pattern), SCALE, RUNS, SEED and BASELINE (another binary)
	$(GO_TEST) ./internal/test/bench -run '^$$' -bench 'Workload/($(WORKLOADS))' -benchtime 1x -binary "$(CURDIR)/bin/$(BINARY)" -scale $(SCALE) -runs $(RUNS) -seed $(SEED) -baseline "$(abspath $(BASELINE))"

bench-docs: ## Put the last full run of the benchmarks into the manual
	go run ./internal/test/bench/publish bin/bench/results.json internal/test/bench/README.md templates/images/performance.svg && $(MAKE) docs

lint: lint-go lint-other ## Run every linter

lint-go: ## Vet and lint Go, such as: make lint-go PACKAGES=./internal/rules/refs/...
	go vet $(PACKAGES) && $(call tool,lint,golangci-lint) run $(PACKAGES)
	lint=$(call tool,lint,golangci-lint) && cd internal/nosubstrait && go vet . && "$$lint" run .

lint-other: ## Lint Python, shell, workflows and HCL
	scripts/lint.sh

fmt: ## Format Go, Python and HCL
	$(call tool,lint,golangci-lint) fmt && $(call tool,lint,ruff) format -q && $(call tool,terraform,terraform) fmt -recursive examples

docs: build ## Generate docs/ from the schemas, examples/ and templates/
	scripts/docs.sh write

docs-check: build ## Fail if docs/ is stale or invalid
	scripts/docs.sh check
