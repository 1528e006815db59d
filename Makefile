PREFIX    ?= /usr/local
DIST      ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
ELECTOR   ?= etcd
BIOME     ?= biome
SEEDS     ?= 1-10000
VERSION   ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

# The cloud SDKs take minutes to compile, so the demos build only what they run.
LOCAL    := ./core/cmd/remuda ./examples/remuda-hello ./plugins/instance-process/cmd/... ./plugins/instance-mock/cmd/...
HA       := ./plugins/elector-etcd/cmd/... ./plugins/elector-postgres/cmd/... ./plugins/state-gossip/cmd/...
CLOUD    := ./plugins/instance-aws/cmd/... ./plugins/instance-gce/cmd/... ./plugins/instance-hetzner/cmd/...
VM       := ./plugins/instance-libvirt/cmd/...
PROGRAMS ?= $(LOCAL) $(HA) $(VM) $(CLOUD)

# Packages that need built binaries or a cloud SDK throughout, and packages that start no goroutine.
SLOW       := /core/e2e/|/plugins/instance-(aws|gce|hetzner|libvirt)
# The acceptance tests and the simulation join those, since the race detector makes them eight times slower. It sees
# the same code in these seeds, which have every feature.
SEQUENTIAL := /core/internal/(acceptance|config|plan|simulation)(/|$$)
RACE_SEEDS := 1-50,3001-3050,1-20:releases+upkeep+teams+renames+stacks+balancers
TAGS       := chaos,compat

BUILD := go build -ldflags "-X github.com/remuda/remuda/core/internal/cli.release=$(VERSION)"
RACE  := $(if $(and $(filter 1,$(shell go env CGO_ENABLED)),$(shell command -v $$(go env CC))),-race)
tool   = go tool -modfile=tools/$(1)/go.mod

.PHONY: demo demo-ha demo-vm build local check test lint lint-js generate manual bench simulate mutate chaos compat install uninstall dist clean help

help: ## list the targets
	@sed -n 's/^\([a-z/-]*\):.*## /\1	/p' Makefile | expand -t 12

demo: local ## run six servers on this machine until Ctrl-C
	@scripts/demo.sh

demo-ha: local $(filter bin/etcd,bin/$(ELECTOR)) ## run three cores on one etcd, or with ELECTOR=postgres on PostgreSQL, until Ctrl-C
	$(BUILD) -o bin/ $(HA)
	@DEMO_ELECTOR=$(ELECTOR) scripts/demo-ha.sh

demo-vm: ## run five virtual machines under a private libvirt until Ctrl-C; needs Linux and root
	@scripts/vm/check.sh
	$(BUILD) -o bin/ ./core/cmd/remuda $(VM)
	@scripts/demo-vm.sh

local:
	$(BUILD) -o bin/ $(LOCAL)

build: ## build the core and every plugin into bin/
	$(BUILD) -o bin/ $(PROGRAMS)

bin/etcd: tools/etcd/go.mod ## build the etcd server that the examples use
	go build -C tools/etcd -o $(CURDIR)/$@ go.etcd.io/etcd/server/v3

# Tests that build a program skip under -short. Go reruns only the packages that a change can affect.
check: ## run go vet and the tests that need no built binary or cloud SDK
	go vet -tags $(TAGS) ./...
	go test -short -vet=off -p 4 $$(go list ./... | grep -vE '$(SLOW)') ./core/e2e/harness

# The race detector would compile the cloud SDKs a second time, cannot see into the built binaries that core/e2e
# runs, and has nothing to find where there is no goroutine. Packages overlap, since most of their time is waiting,
# except the one whose tests race against leases.
test: export TESTBIN_RUN := $(shell echo $$$$-$$(date +%s))
test: ## run every test
	go test $(RACE) -count=1 -timeout 20m -p 4 $$(go list ./... | grep -vE '$(SLOW)|$(SEQUENTIAL)')
	go test $(RACE) -count=1 -timeout 20m ./core/internal/simulation -seeds $(RACE_SEEDS)
	go test -count=1 -timeout 30m -p 2 $$(go list ./... | grep -E '$(SLOW)|$(SEQUENTIAL)' | grep -v /e2e/ha)
	go test -count=1 -timeout 20m ./core/e2e/ha

lint-js: ## lint the dashboard's JavaScript; needs biome, or BIOME set to its path
	cd core/internal/ui && "$(BIOME)" lint --error-on-warnings

lint: ## run go vet, golangci-lint and buf lint
	go vet -tags $(TAGS) ./...
	$(call tool,lint) golangci-lint run --build-tags $(TAGS) --timeout 30m ./...
	$(call tool,buf) buf lint

generate: ## generate the protocol's Go code
	$(call tool,buf) buf generate

manual: ## rewrite the tables in docs/ that are generated from the code
	go test -p 1 $$(go list -f '{{.ImportPath}} {{.TestImports}} {{.XTestImports}}' ./... | awk '/testkit\/manual[] ]/ && $$1 !~ /manual$$/ {print $$1}') -run '^TestManual' -update

bench: ## run the benchmarks, each beside its floor
	go test -p 1 -run '^$$' -bench . -timeout 30m ./core/internal/plan ./core/internal/registry ./core/internal/discovery ./plugins/state-gossip/internal/replica
	go test -p 1 -run '^$$' -bench . -benchtime 1x -timeout 60m ./core/internal/ledger ./core/e2e/bench ./core/e2e/cloud ./plugins/instance-aws
	go test -p 1 -run '^$$' -bench . -benchtime 5x -timeout 60m ./core/e2e/ha ./plugins/elector-etcd
	go test -run '^$$' -bench . -benchtime 20x ./plugins/state-gossip

# A simulation runs on one thread, so each processor takes a share of the seeds.
simulate: ## check the guarantees over many seeds, and leave each failure's history in bin/simulation/
	rm -rf bin/simulation
	go test -c -o bin/simulation/run ./core/internal/simulation
	n=$$(getconf _NPROCESSORS_ONLN); seq 0 $$((n - 1)) | \
		xargs -P $$n -I SHARD bin/simulation/run -seeds $(SEEDS) -shard SHARD/$$n -histories bin/simulation

mutate: ## break the core in many small ways, and require the simulation to catch each
	go run ./core/internal/simulation/mutate/main.go

chaos: ## kill, freeze and partition a real cluster for ten minutes; takes ELECTOR; needs Linux and root
	REMUDA_CHAOS_ELECTOR=$(ELECTOR) go test -tags chaos -count=1 -timeout 60m -v ./core/e2e/chaos

compat: ## upgrade from the released version, and run with its plugins and command; needs git history
	go test -tags compat -count=1 -timeout 20m ./core/e2e/compat

install: ## install the core and every plugin into PREFIX/bin
	mkdir -p "$(DESTDIR)$(PREFIX)/bin"
	$(BUILD) -o "$(DESTDIR)$(PREFIX)/bin/" $(PROGRAMS)

uninstall: ## remove from PREFIX/bin what install put there
	programs=$$(go list $(PROGRAMS)) && for program in $$programs; do rm -f "$(DESTDIR)$(PREFIX)/bin/$${program##*/}"; done

dist: ## build static archives and their checksums into dist/
	scripts/dist.sh "$(DIST)" "$(VERSION)" "$(PLATFORMS)" $(PROGRAMS)

clean: ## remove what was built
	rm -rf bin dist
