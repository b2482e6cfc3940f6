PREFIX  ?= /usr/local
RELEASE ?= $(shell git describe --always --dirty 2>/dev/null || echo devel)
COMMANDS = ./client/cmd/... ./daemon/cmd/... ./deploy/cmd/...
LDFLAGS  = -s -w -X github.com/ace-authority/ace/protocol.Release=$(RELEASE)
# The race detector needs cgo. Without a C compiler the same tests run without it.
RACE    ?= $(if $(filter 1,$(shell go env CGO_ENABLED 2>/dev/null)),-race)

# The shipped build. Whatever uses these settings shares its compiled packages.
GO       = CGO_ENABLED=0 GOFLAGS=-trimpath go
# These suites boot test beds or build the commands their own way.
SYSTEM   = bed protected jobs/server crash operate hosts forge isolation
RACING   = ./journal ./linuxsec ./daemon $(addprefix ./daemon/internal/,engine scope handler scheduler transport) ./integration/local
NO_SKIP  = ACE_TEST_NO_SKIP=1 $(GO) test -count=1 -timeout 25m
SOAK    ?= 10m
FUZZ    ?= 1m
ARCHES  ?= amd64 arm64

.PHONY: build test test-crash test-forge test-hosts test-jobs test-protected test-sandbox fuzz soak demo demo-protected install package docs bench lint clean

build:
	$(GO) build -ldflags '$(LDFLAGS)' -o bin/ $(COMMANDS)

# The packages that share memory between goroutines come first, under the race detector.
# The system suites come last and verbosely, so that one that is skipped says why.
test:
	go test $(RACE) -timeout 25m -skip PowerLoss $(RACING)
	$(GO) test -timeout 25m -run PowerLoss ./journal
	$(GO) test -timeout 25m $$(go list ./... | grep -v -x -F "$$(go list $(RACING) $(SYSTEM:%=./integration/%))")
	$(GO) test -count=1 -p 2 -v -timeout 25m $(SYSTEM:%=./integration/%)

test-protected:
	$(NO_SKIP) -v ./integration/protected

test-sandbox:
	$(NO_SKIP) -v ./integration/isolation -all-promises

test-hosts:
	$(NO_SKIP) -v ./integration/hosts

test-forge:
	$(NO_SKIP) -v ./integration/forge

test-jobs:
	$(NO_SKIP) ./integration/jobs/...

test-crash:
	$(NO_SKIP) -p 1 ./journal/... ./integration/crash

fuzz:
	grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z]*' . | while IFS=: read -r file declaration; do \
		go test "$$(dirname "$$file")" -run '^$$' -fuzz "^$${declaration#func }$$" -fuzztime $(FUZZ) || exit; \
	done

soak:
	$(GO) test -count=1 -v -timeout 0 -tags soak -run Soak ./integration/crash -soak $(SOAK)

demo: build
	PATH="$$PWD/bin:$$PATH" sh integration/demo/demo.sh

demo-protected: build
	rm -rf build/demo
	mkdir -p build/demo
	cp -R bin Makefile README.md integration/demo/. build/demo
	mv build/demo/protected.sh build/demo/run.sh
	$(GO) run ./integration/bed/cmd/bed run vm-6.12 build/demo

# sudo often has no Go on its PATH. Then this installs what make build left.
install: $(if $(shell command -v go),build)
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 bin/* '$(DESTDIR)$(PREFIX)/bin'

package:
	deploy/package/build.sh '$(RELEASE)' dist $(ARCHES)

docs: build
	$(GO) run ./deploy/package/manual >docs/commands.md
	$(GO) test ./protocol -run ReferencePage -rewrite-reference

bench: build
	mkdir -p build
	$(GO) -C integration/bench build -o ../../build/bench .
	build/bench -bin bin -out build/bench.json -only '$(ONLY)'

lint:
	$(GO) vet -tags soak ./...
	CGO_ENABLED=0 GOFLAGS=-trimpath golangci-lint run ./...
	CGO_ENABLED=0 GOFLAGS=-trimpath golangci-lint run --build-tags crashpoints ./linuxsec/crashpoint
	$(GO) -C integration/bench vet ./...
	cd integration/bench && CGO_ENABLED=0 GOFLAGS=-trimpath golangci-lint run ./...

clean:
	rm -rf bin build dist
