STATICCHECK := honnef.co/go/tools/cmd/staticcheck@v0.8.2

.PHONY: test race sustained brokers pressure bench bench-once lint portable

test: ## The findings, in under a minute.
	go test ./...

race:
	go test -race ./...

sustained: ## The reference profile on the real clock, with its report.
	go test -tags pressure -run Sustained

brokers: ## The slow tests of brokers, stores and workers.
	go test -tags pressure -timeout 40m -p 1 ./lab/broker/... ./lab/internal/store/crashtest/...

pressure: ## Every slow test. The timing ones want a quiet machine.
	go test -tags pressure -timeout 60m -p 1 ./...

bench: ## What the lab's instruments cost: control against instrumented.
	go test -run '^$$' -bench Overhead -count 10 | go tool benchstat -col /mode -

bench-once: ## Every benchmark still works. This measures nothing.
	set -e; for module in . lab/peers; do go -C $$module test -p 1 -run '^$$' -bench . -benchtime 1x ./...; done

lint:
	test -z "$$(gofmt -l . | tee /dev/stderr)"
	set -e; for module in . lab/peers; do \
		go -C $$module mod tidy -diff; \
		for tags in "" pressure; do \
			go -C $$module vet -tags "$$tags" ./...; \
			go -C $$module run $(STATICCHECK) -tags "$$tags" ./...; \
		done; \
	done

portable: ## It builds without cgo for each system.
	set -e; for os in linux darwin windows; do CGO_ENABLED=0 GOOS=$$os go build ./...; done
