# The built-in modules' bytes repeat only on one version of each compiler. If another Go is
# installed, the go command fetches this one, as rustup does for Rust.
GUEST_GO := go1.26.8
GUEST_RUST := 1.96.0
GOLANGCI_LINT := v2.15.0

# The race detector needs cgo, and so a C compiler.
RACE := $(shell [ "$$(go env CGO_ENABLED)" = 1 ] && command -v "$$(go env CC)" >/dev/null && echo -race)
LINTER := $(CURDIR)/bin/golangci-lint-$(GOLANGCI_LINT)/golangci-lint
WASM := GOOS=wasip1 GOARCH=wasm
GUEST_PACKAGES := ./guest-sdk/... ./integrations/... ./tests/guests/... ./examples/extism ./examples/digest
BUILD_GUESTS := env -u GOFLAGS -u GOEXPERIMENT -u GOWASM GOTOOLCHAIN=$(GUEST_GO) CGO_ENABLED=0 $(WASM) \
	go build -buildmode=c-shared -trimpath -buildvcs=false -ldflags='-s -w -buildid='
CARGO := cd integrations/generic && env -u RUSTFLAGS RUSTUP_TOOLCHAIN=$(GUEST_RUST) cargo --quiet

.PHONY: build test test-all fuzz limits lint interop conformance bench soak soak-team dist check-install check-windows build-guests guests check-guests

build:
	CGO_ENABLED=0 go build -o bin/mcprt ./cmd/mcprt

# -count=1, because Go cannot see that a test builds the binary and the guests.
test:
	go test -short -count=1 -timeout 30m ./...

# The tests of syntax only compute, and take many minutes under the race detector.
test-all:
	go test $(RACE) -count=1 -timeout 30m $$(go list ./... | grep -v /script/syntax$$)
	go test -count=1 ./internal/script/syntax

# Runs each Fuzz function that needs only Go, for FUZZTIME. What one finds is saved in its package's testdata/fuzz.
FUZZTIME ?= 1m
fuzz:
	@for file in $$(go list -f '{{range .TestGoFiles}}{{$$.Dir}}/{{.}} {{end}}{{range .XTestGoFiles}}{{$$.Dir}}/{{.}} {{end}}' ./... | sed 's|$(CURDIR)|.|g'); do \
		for name in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p' $$file); do \
			echo "$${file%/*} $$name"; \
			go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 5s $${file%/*} || failed="$$failed $$name"; \
		done; \
	done; [ -z "$$failed" ] || { echo "failed:$$failed"; exit 1; }

# Needs Linux, and npm for the script engine.
limits:
	cd tests/interop && npm ci --ignore-scripts --no-audit --no-fund
	go test -tags limits -count=1 -timeout 30m ./tests/limits

# The "unused" linter does not see go:wasmexport, so it checks guests only as native code.
lint: $(LINTER) check-guests
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	$(CARGO) fmt --check
	$(CARGO) clippy --release -- -D warnings
	go mod tidy -diff
	go vet -tags interop,install,limits,wine ./...
	$(WASM) go vet $(GUEST_PACKAGES)
	$(LINTER) run ./...
	$(WASM) $(LINTER) run --disable unused $(GUEST_PACKAGES)
	cd tests/interop && npm ci --ignore-scripts --no-audit --no-fund
	tests/interop/node_modules/.bin/oxlint --deny-warnings examples internal tests
	tests/interop/node_modules/.bin/tsc -p examples
	cd clients/python && ruff check . && ruff format --check . && mypy && mypy --platform win32 mcprt
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build ./...
	CGO_ENABLED=0 GOOS=windows GOARCH=amd64 go build ./...
	GOOS=windows $(LINTER) run $$(git ls-files '*_windows.go' | xargs -n1 dirname | sort -u | sed 's|^|./|')

$(LINTER):
	GOBIN=$(dir $@) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT)

# Needs Linux, Node.js 22 or newer, npm and Chromium, for real servers and clients and a real issuer,
# PostgreSQL and nginx, Python with mypy and IPython, and clang and Rust for the example guests.
interop:
	cd tests/interop && npm ci --ignore-scripts --no-audit --no-fund
	go test -tags interop -count=1 -timeout 30m ./tests/interop ./postgres ./internal/stores/...
	cd tests/conformance && npm ci --ignore-scripts --no-audit --no-fund
	@go run ./tests/conformance -gateway

# Needs Linux, Node.js 22 or newer and npm.
conformance:
	cd tests/conformance && npm ci --ignore-scripts --no-audit --no-fund
	go build -o bin/conformance-driver ./tests/conformance/driver
	@go run ./tests/conformance bin/conformance-driver

# Needs Node.js 24 or newer and npm, for mcporter, and PostgreSQL. Run it on a quiet machine.
bench:
	cd tests/bench && npm ci --ignore-scripts --no-audit --no-fund
	CGO_ENABLED=0 go run ./tests/bench $(BENCH)

# Needs Linux, with mount and network namespaces, npm for the script engine, and PostgreSQL.
# SOAK='-calls 50000 -load 1m -crowds=false -users 0' shortens it.
soak:
	cd tests/interop && npm ci --ignore-scripts --no-audit --no-fund
	CGO_ENABLED=0 go run ./tests/soak $(SOAK)
	$(if $(SOAK),,$(MAKE) limits)

# The team's part alone. SOAK='-users 500 -team 20s' shortens it.
soak-team:
	$(MAKE) soak SOAK='-calls 0 -load 0 -crowds=false $(SOAK)'

# Archives for Linux, macOS and Windows, in dist/. VERSION defaults to what git describe says.
# Needs npm for the script engine, unless ENGINE names the .tgz of the engine's package.
dist:
	rm -rf dist
	go run ./internal/release/dist -version '$(VERSION)' -engine '$(ENGINE)'

# Needs Linux, git, npm, and qemu-user for the other processor's archive.
check-install:
	go test -tags install -count=1 -timeout 30m ./tests/install

# Needs Linux on amd64, Wine, GNU ld and tar, and npm for the script engine.
check-windows:
	cd tests/interop && npm ci --ignore-scripts --no-audit --no-fund
	go test -tags wine -count=1 -timeout 30m ./tests/windows

# These three need Rust, with its wasm32-unknown-unknown target.
build-guests:
	@$(CARGO) --version | grep -q ' $(GUEST_RUST) ' || { echo "the generic guest needs Rust $(GUEST_RUST)"; exit 1; }
	$(CARGO) build --release
	cp bin/cargo/wasm32-unknown-unknown/release/generic.wasm bin/
	$(BUILD_GUESTS) -o bin/operations.wasm ./integrations/module

guests: build-guests
	install -m 644 bin/generic.wasm bin/operations.wasm integrations/
	go test -count=1 ./integrations -run TestTheManifestsAreTheModules -update

check-guests: build-guests
	@for module in generic.wasm operations.wasm; do \
		cmp -s bin/$$module integrations/$$module || { echo "integrations/$$module is stale: run make guests"; exit 1; }; \
	done
