# One set of build flags, so that the binary, the linter and the lab share the build cache.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath
export LAB_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/bowout

PKGS ?= ./...
RUN ?= .

GOLANGCI_LINT_VERSION := 2.12.2
GOLANGCI_LINT_DIR := $(LAB_CACHE)/golangci-lint-$(GOLANGCI_LINT_VERSION)
GOLANGCI_LINT := $(GOLANGCI_LINT_DIR)/bin/golangci-lint
# Cached findings name files by their full path, so checkouts cannot share them.
export GOLANGCI_LINT_CACHE := $(LAB_CACHE)/lint$(CURDIR)

# The packages among PKGS that have tests. The others need no build with the race detector.
tested = $$(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' $(PKGS))
in-the-lab = $$(grep -ls '^//go:build lab' $$(go list -tags $(lab-tags) -f '{{.Dir}}/*_test.go' $(PKGS)) | xargs dirname | sort -u)
lab-tags := lab
# The packages that start no goroutine.
sequential := /agent/engine|/test/fleetsim

.PHONY: build help demo picture test test-unit test-lab test-slow test-vm compare-vm simulate simulate-fleets mutants soak bench lint vet

build: ## Build bin/bowout
	go build -tags grpcnotrace -ldflags='-s -w' -o bin/bowout ./cmd/bowout

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-12s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: ## Reboot a real node in the lab and watch it drain; DEMOFLAGS=-simulated needs no nesting
	@go run ./test/demo $(DEMOFLAGS)

picture: ## Redraw docs/timeline.svg from a run of the demo, and docs/requests.svg from a benchmark
	go run ./test/demo -picture docs/timeline.svg
	go run ./test/bench -run handlers -picture docs/requests.svg

test: test-unit test-lab ## Run the unit, property and end-to-end tests

# The race detector slows tests tenfold, so it sees only those seeds of the simulation that are replayed.
test-unit: ## Run the tests that need no lab, with the race detector where there are goroutines
	echo "$(tested)" | grep -Ev '$(sequential)' | CGO_ENABLED=1 xargs -r go test -race -vet=off -run '$(RUN)' -skip PromisesHold
	echo "$(tested)" | grep -E '$(sequential)|/test/sim' | xargs -r go test -vet=off -run '$(RUN)'

# The tests mostly wait, so more run at once than there are cores.
test-lab: ## Run the tests that need the lab; RUN=regexp and PKGS=./test/nodes pick some
	go test -tags $(lab-tags) -vet=off -count=1 -parallel 8 -timeout 70m -run '$(RUN)' $(TESTFLAGS) $(in-the-lab)

test-slow: lab-tags := lab,slow
test-slow: test-lab ## The same, with the slow tests that make test leaves out

simulate: ## Check the promises in 100,000 simulated drains; SEED=n replays one
	go test -count=1 -v -timeout 0 ./test/sim -run Promises $(if $(SEED),-seed $(SEED),-seeds $(or $(SEEDS),100000))

simulate-fleets: ## Check the rules for reboots in 5,000 simulated fleets; SEED=n replays one
	go test -count=1 -v -timeout 0 ./test/fleetsim $(if $(SEED),-seed $(SEED),-seeds $(or $(SEEDS),5000))

mutants: ## Break each promise in the code, and see the simulation catch it
	go test -count=1 -v -timeout 0 -tags mutants ./test/sim -run Catches

test-vm: ## Reboot two Vagrant VMs with real kubelets; SCENARIO=deb/reboot picks one
	go test -tags vm -count=1 -v -timeout 2h -run 'TestShutdown/$(if $(findstring /,$(SCENARIO)),,/)$(SCENARIO)' ./test/vm

compare-vm: ## Reboot a VM with no handler, with the kubelet's and with bowout, and compare
	go test -tags vm -count=1 -v -timeout 1h -run TestCompare ./test/vm

soak: ## Reboot real nodes with seeded faults, for ROUNDS=20 or TIME=1h; ROUNDS=1 SEED=n replays one
	@go run ./test/soak $(if $(ROUNDS),-rounds $(ROUNDS)) $(if $(TIME),-time $(TIME)) $(if $(SEED),-seed $(SEED)) $(SOAKFLAGS)

bench: ## Measure beside the kubelet's handler and kubectl drain; RUN=regexp picks some, ROUNDS=n repeats them
	@go run ./test/bench -run '$(RUN)' $(if $(ROUNDS),-rounds $(ROUNDS)) $(BENCHFLAGS)

lint: $(GOLANGCI_LINT) ## Run golangci-lint; PKGS=./agent/... picks packages
	$(GOLANGCI_LINT) run $(PKGS)

vet: ## Run go vet
	go vet -tags lab,slow,vm,mutants $(PKGS)

$(GOLANGCI_LINT):
	@echo "installing golangci-lint $(GOLANGCI_LINT_VERSION) in $(GOLANGCI_LINT_DIR)"
	@if command -v micromamba >/dev/null; then \
		micromamba create -q -y -p $(GOLANGCI_LINT_DIR) --override-channels -c conda-forge --no-deps \
			golangci-lint=$(GOLANGCI_LINT_VERSION); \
	else \
		GOBIN=$(GOLANGCI_LINT_DIR)/bin go install \
			github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION); \
	fi

include packaging/packaging.mk
