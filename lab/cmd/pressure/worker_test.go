package main

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/broker/natsserver"
)

func TestOneFlagStartsLocalWorkers(t *testing.T) {
	r := pressure(t, durable+" --set subscriber.count=2 --local-workers 2 --store nats --json -").requireStatus(t, passed).report(t)

	assert.Len(t, r.Workers, 2)
	assert.Contains(t, r.Environment.Store, "JetStream")
}

func TestAWorkerServesARunAndStaysUntilInterrupted(t *testing.T) {
	server, err := natsserver.Start(natsserver.Options{})
	require.NoError(t, err)
	defer server.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	exit := make(chan int, 1)
	go func() {
		exit <- run(ctx, []string{"worker", "--join", server.URL(), "--name", "east"}, io.Discard, io.Discard)
	}()

	r := pressure(t, brief+" --workers 1 --json - --bus", server.URL()).requireStatus(t, passed).report(t)
	interrupt()

	assert.EqualValues(t, interrupted, <-exit)
	require.Len(t, r.Workers, 1)
	assert.Equal(t, "east", r.Workers[0].Name)
}
