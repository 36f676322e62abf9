# Targets that build, install and check what is shipped. Included by the Makefile.

VERSION ?= $(shell packaging/scripts/version.sh)
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || echo 0)
ARCHES ?= amd64 arm64
FORMATS ?= tar deb rpm image chart sbom
DIST ?= dist
ARCH ?= $(shell go env GOHOSTARCH)

# Nothing about the builder's machine or work tree goes into the binary.
release = CGO_ENABLED=0 GOFLAGS= GOOS=linux GOARCH=$(1) GOAMD64=v1 GOARM64=v8.0 go build -trimpath -tags grpcnotrace -buildvcs=false \
	-ldflags '-s -w -X main.version=$(VERSION)' -o "$(2)" ./cmd/bowout
packaging-tool = CGO_ENABLED=0 go -C packaging/tools build -trimpath -o "$(1)" ./$(2)

.PHONY: install dist manifests lint-packaging

install: ## Install the binary, the unit, completions and the man page under DESTDIR
	set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; \
	$(call release,$(ARCH),$$work/bowout); \
	CGO_ENABLED=0 go build -trimpath -tags grpcnotrace -buildvcs=false -ldflags '-s -w' -o "$$work/native" ./cmd/bowout; \
	$(call packaging-tool,$$work/man,man); \
	packaging/scripts/install.sh "$$work" "$(DESTDIR)"

dist: ## Write packages, the image, the chart, SBOMs and checksums to dist/
	set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; \
	for arch in $(ARCHES); do $(MAKE) -s install ARCH=$$arch VERSION=$(VERSION) DESTDIR="$$work/$$arch"; done; \
	$(call packaging-tool,$$work/dist,dist); \
	rm -f "$(DIST)"/bowout[-_]*; \
	"$$work/dist" -version $(VERSION) -time $(SOURCE_DATE_EPOCH) -stage "$$work" -formats '$(FORMATS)' -out "$(DIST)" $(ARCHES)

manifests: ## Regenerate the chart's settings and alerts, and the plain manifests from the chart
	GOLDEN=update go test -count=1 ./agent/config -run TestTheChartsSchema
	go test -tags lab -count=1 ./packaging -run TestThePlainManifests -regenerate

ACTIONLINT_VERSION := 1.7.12
ACTIONLINT_DIR := $(LAB_CACHE)/actionlint-$(ACTIONLINT_VERSION)

lint-packaging: $(GOLANGCI_LINT) $(ACTIONLINT_DIR)/bin/actionlint ## Lint the workflows and the packaging tools
	$(ACTIONLINT_DIR)/bin/actionlint
	cd packaging/tools && $(GOLANGCI_LINT) run ./...

$(ACTIONLINT_DIR)/bin/actionlint:
	@echo "installing actionlint $(ACTIONLINT_VERSION) in $(ACTIONLINT_DIR)"
	@if command -v micromamba >/dev/null; then \
		micromamba create -q -y -p $(ACTIONLINT_DIR) --override-channels -c conda-forge actionlint=$(ACTIONLINT_VERSION); \
	else \
		GOBIN=$(ACTIONLINT_DIR)/bin go install github.com/rhysd/actionlint/cmd/actionlint@v$(ACTIONLINT_VERSION); \
	fi

.SILENT: install dist
