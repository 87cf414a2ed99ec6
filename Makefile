STATICCHECK := tool -modfile="$(CURDIR)/.ci/go.mod" staticcheck
INSTALLED := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/pressurelab
COMPARING := SimPredicts
RESTARTING := AQueueThatIsKilledAndRestarted|ThreeNodes

.PHONY: test race sustained safety brokers quiet pressure peers bench bench-once lint lint-consumers api portable

test: ## The findings, in about a minute.
	go test ./...

# The packages left out start no goroutine, and the others' tests still run their code.
race: ## -short leaves out the long simulations, and draws fewer cases for each property.
	go test -race -short -timeout 30m -p 3 $$(go list ./... | grep -vE '/lab/(report/|scenario|internal/(importer|model))')

sustained: ## The reference profile on the real clock, with its report.
	go test -tags pressure -run Sustained

safety: ## The same, judging safety alone, which a busy machine can do.
	go test -tags pressure -run Sustained -safety

# -count keeps go test from writing a log of its own, which the tests of a full disk would cut off.
# They mostly wait, so they wait together. -short makes fewer kills in the crash test, and checks
# each example consumer with one witness.
brokers: ## The slow tests of brokers, stores, workers and the example consumers.
	go test -count 1 -tags pressure -short -timeout 20m -p 4 -parallel 4 -skip '$(COMPARING)|$(RESTARTING)' ./lab/broker/... ./lab/internal/store/...

quiet: ## Sim against real brokers, and servers that restart in mid-run. These want the machine to themselves.
	go test -count 1 -tags pressure -short -p 2 -parallel 4 -run '$(COMPARING)' ./lab/broker/internal/consumertest ./lab/broker ./lab/broker/kafkabus
	go test -count 1 -tags pressure -parallel 4 -run '$(RESTARTING)' ./lab/broker ./lab/broker/kafkabus

pressure: ## Every slow test. The timing ones want a quiet machine.
	go test -count 1 -tags pressure -timeout 60m -p 1 ./...

peers: ## The comparisons with other libraries, which are a module of their own.
	go -C lab/peers test ./...

bench: ## What the lab's instruments cost: control against instrumented.
	sh lab/peers/compare.sh overhead

bench-once: ## Every benchmark still works. This measures nothing.
	set -e; for module in . lab/peers; do go -C $$module test -run '^$$' -bench . -benchtime 1x ./...; done

# The tag only adds files, so one pass sees them all. The last line is answered from
# staticcheck's cache but for the packages that have such files, where it finds what
# only they use.
lint:
	test -z "$$(gofmt -l . .ci | tee /dev/stderr)"
	set -e; for module in . lab/peers .ci; do \
		go -C $$module mod tidy -diff; \
		go -C $$module vet -tags pressure ./...; \
		go -C $$module $(STATICCHECK) -tags pressure ./...; \
	done
	go $(STATICCHECK) ./...

lint-consumers: ## The example consumers in Python and Java. It needs .ci/install.
	set -e; cd lab/examples/consumers; PATH="$(INSTALLED)/python/bin:$$PATH"; \
	scratch=$$(mktemp -d); trap 'rm -r "$$scratch"' EXIT; \
	ruff check --no-cache; ruff format --no-cache --diff; mypy --cache-dir "$$scratch" .; \
	javac -Xlint:all,-path -Werror -proc:none -cp "$(INSTALLED)/kafka/*" -d "$$scratch" *.java; \
	java -jar "$(INSTALLED)/google-java-format-all-deps.jar" --dry-run --set-exit-if-changed *.java

api: ## Programs written for a release still compile.
	.ci/api/check

portable: ## It compiles without cgo for Linux, macOS and Windows.
	go -C .ci run ./portable ..
