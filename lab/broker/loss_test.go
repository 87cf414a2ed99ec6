package broker_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func TestTheNATSClientOwnsUpToWhatItDrops(t *testing.T) {
	t.Parallel()
	for name, o := range map[string]scenario.BusOptions{
		"over pending_messages": {PendingMessages: 10},
		"over pending_bytes":    {PendingBytes: 10_500},
	} {
		t.Run(name, func(t *testing.T) {
			b := open(t, "nats", defaults)
			w := subscribe(t, b, o)
			release := w.block(t)
			publish(t, b, 1, 200, 1000)
			w.awaitNote(t, "slow consumer")
			release()
			require.NoError(t, b.Close())

			assert.Equal(t, ids(1, 10), w.got()[:10], "the oldest are kept")
			assert.Positive(t, w.declared.Load())
			assert.EqualValues(t, 200, len(w.got())+int(w.declared.Load()))
		})
	}
}

func TestAServerCutsOffAConnectionThatIsNotReadAndCountsNothing(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) bus.Bus{
		"NATS": func(t *testing.T) bus.Bus {
			return open(t, "nats", scenario.BusOptions{ServerPendingBytes: 1 << 20, WriteDeadline: 100 * time.Millisecond})
		},
		"Redis": func(t *testing.T) bus.Bus {
			return open(t, brokertest.Redis(t, brokertest.Config{Lines: []string{"client-output-buffer-limit pubsub 1mb 0 0"}}), defaults)
		},
	} {
		t.Run(name, func(t *testing.T) {
			const sent = 1500 // 24 MB, far more than the kernel will hold
			b := open(t)
			w := subscribe(t, b, scenario.BusOptions{SocketBuffer: 256 << 10})
			w.stalled.Store(true)
			publish(t, b, 1, sent, 16<<10)
			w.stalled.Store(false)

			w.awaitNote(t, "delivery resumed")
			w.awaitDelivery(t, b, sent+1)
			assert.Contains(t, w.noted(), "disconnected")
			assert.NotSubset(t, w.got(), ids(1, sent))
			assert.Zero(t, w.declared.Load())
		})
	}
}

func TestMosquittoDropsBeyondItsQueueAndTellsNobody(t *testing.T) {
	t.Parallel()
	url := brokertest.Mosquitto(t, brokertest.Config{Lines: []string{"max_inflight_messages 20", "max_queued_messages 100"}})
	setup := bus.Setup{Run: "one"}
	sender, receiver := join(t, url, setup), join(t, url, setup)
	w := subscribe(t, receiver, defaults)
	w.stalled.Store(true)
	publish(t, sender, 1, 1000, 10)
	require.NoError(t, sender.Close(), "every publish is acknowledged")

	w.stalled.Store(false)
	w.awaitEvent(t, 120)
	require.NoError(t, receiver.Close())
	assert.Equal(t, ids(1, 120), w.got())
	assert.Empty(t, w.noted())
	assert.Zero(t, w.declared.Load())
}
