package broker_test

import (
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pressurelab/pressurelab/lab/broker"
	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	topic    = "events"
	patience = 30 * time.Second
)

// start starts a server and returns its URL.
type start func(testing.TB, brokertest.Config) string

func onEachBroker(t *testing.T, test func(t *testing.T, start start)) {
	t.Parallel()
	for name, start := range map[string]start{"NATS": brokertest.NATS, "Redis": brokertest.Redis, "MQTT": brokertest.Mosquitto} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start)
		})
	}
}

func tryOpen(t testing.TB, spec string, setup bus.Setup) (bus.Bus, error) {
	opener, err := broker.Opener(spec)
	if err != nil {
		return nil, err
	}
	b, err := opener(t.Context(), setup)
	if err == nil {
		t.Cleanup(func() { b.Close() })
	}
	return b, err
}

func open(t testing.TB, spec string, o scenario.BusOptions) bus.Bus {
	return join(t, spec, bus.Setup{Run: rand.Text(), Options: o})
}

func join(t testing.TB, spec string, setup bus.Setup) bus.Bus {
	b, err := tryOpen(t, spec, setup)
	require.NoError(t, err)
	return b
}

func publish(t *testing.T, b bus.Bus, first, last uint64, size int) {
	payload := make([]byte, size)
	for id := first; id <= last; id++ {
		require.NoError(t, b.Publish(t.Context(), bus.Event{Topic: topic, ID: id, Payload: payload}))
	}
}

func ids(first, last uint64) (all []uint64) {
	for id := first; id <= last; id++ {
		all = append(all, id)
	}
	return all
}

// witness is a subscriber that keeps all that a bus tells it.
type witness struct {
	stalled           atomic.Bool
	handler           sync.Mutex // held by a test to block deliveries
	declared, foreign atomic.Int64

	mu     sync.Mutex
	ids    []uint64
	notes  []string
	losses []bus.Loss
}

func subscribe(t *testing.T, b bus.Bus, o scenario.BusOptions) *witness {
	w := new(witness)
	require.NoError(t, b.Subscribe(t.Context(), w.subscriber(o)))
	return w
}

func (w *witness) subscriber(o scenario.BusOptions) bus.Subscriber {
	return bus.Subscriber{
		Name: "witness", Topic: topic, Options: o,
		Deliver: func(e bus.Event) {
			w.handler.Lock()
			defer w.handler.Unlock()
			w.mu.Lock()
			defer w.mu.Unlock()
			w.ids = append(w.ids, e.ID)
		},
		Declare: func(l bus.Loss) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.losses = append(w.losses, l)
			w.declared.Add(int64(l.Count + len(l.IDs)))
		},
		Foreign: func() { w.foreign.Add(1) },
		Note:    w.note,
		Disconnected: func(why string) func() {
			w.note("disconnected: " + why)
			return func() { w.note("reconnected: delivery resumed") }
		},
		Stalled: func() time.Duration {
			if w.stalled.Load() {
				return time.Hour
			}
			return 0
		},
	}
}

func (w *witness) note(what string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.notes = append(w.notes, what)
}

// block holds up the handler until release is called or the test ends.
func (w *witness) block(t *testing.T) (release func()) {
	w.handler.Lock()
	release = sync.OnceFunc(w.handler.Unlock)
	t.Cleanup(release)
	return release
}

func (w *witness) got() []uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.ids)
}

// lostTo returns the events that were declared lost with those words in the cause.
func (w *witness) lostTo(words string) (ids []uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, loss := range w.losses {
		if strings.Contains(loss.Cause, words) {
			ids = append(ids, loss.IDs...)
		}
	}
	return ids
}

func (w *witness) noted() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(w.notes, "\n")
}

func (w *witness) awaitEvent(t *testing.T, id uint64) {
	t.Helper()
	require.Eventually(t, func() bool { return slices.Contains(w.got(), id) }, patience, time.Millisecond, "event %d", id)
}

func (w *witness) awaitNote(t *testing.T, words string) {
	t.Helper()
	require.Eventually(t, func() bool { return strings.Contains(w.noted(), words) }, patience, time.Millisecond, "a note of %q", words)
}

// awaitDelivery publishes from ID first on until an event gets through.
func (w *witness) awaitDelivery(t *testing.T, b bus.Bus, first uint64) {
	t.Helper()
	id := first
	require.Eventually(t, func() bool {
		_ = b.Publish(t.Context(), bus.Event{Topic: topic, ID: id}) // refused while the publisher is away
		id++
		return slices.ContainsFunc(w.got(), func(got uint64) bool { return got >= first })
	}, patience, 10*time.Millisecond)
}
