package mailbox_test

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

type (
	config  = mailbox.Config[int]
	message = mailbox.Message[int]
	classes = []mailbox.Class
)

var (
	durableCommands = classes{{Kind: mailbox.Command, Use: mailbox.Durable}}
	coalescedState  = classes{{Kind: mailbox.State, Use: mailbox.Coalesce}}

	// Messages reach a lone worker by one of two ways, which must behave alike.
	bothWays = map[string]classes{"express": nil, "queued": {{Kind: mailbox.Command, Limit: 1e6}}}
)

// open opens a mailbox that is shut down when the test ends.
func open(t *testing.T, c config) *mailbox.Mailbox[int] {
	t.Helper()
	box, err := mailbox.Open(t.Context(), c)
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = box.Shutdown(t.Context()) })
	return box
}

func put(t *testing.T, box *mailbox.Mailbox[int], values ...int) {
	t.Helper()
	for _, value := range values {
		require.NoError(t, box.Put(t.Context(), message{Value: value}))
	}
}

func drain(t *testing.T, box *mailbox.Mailbox[int]) {
	t.Helper()
	_, err := box.Shutdown(within(t, time.Hour))
	require.NoError(t, err)
}

func within(t *testing.T, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func valuesOf(messages []message) (values []int) {
	for _, m := range messages {
		values = append(values, m.Value)
	}
	return values
}

// handler takes a fixed time, and remembers what it completed.
type handler struct {
	takes time.Duration
	mu    sync.Mutex
	done  []message
}

func (h *handler) handle(ctx context.Context, m message) error {
	if err := sleep(ctx, h.takes); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.done = append(h.done, m)
	return nil
}

// storeFor is the store if some class is durable, and otherwise none.
func storeFor(classes classes, store mailbox.Store) mailbox.Store {
	if slices.ContainsFunc(classes, func(c mailbox.Class) bool { return c.Use == mailbox.Durable }) {
		return store
	}
	return nil
}

const syncTime = 10 * time.Millisecond

// store is a Store in memory whose every write takes syncTime.
type store struct {
	mu                sync.Mutex
	records           []mailbox.Record
	puts              int
	putErr, removeErr error
}

func (s *store) Put(ctx context.Context, records []mailbox.Record) (int, error) {
	if err := sleep(ctx, syncTime); err != nil {
		return 0, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.puts++; s.putErr != nil {
		return 0, s.putErr
	}
	s.records = append(s.records, records...)
	return len(records), nil
}

func (s *store) Remove(ctx context.Context, ids []string) error {
	if err := sleep(ctx, syncTime); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.removeErr == nil {
		s.records = slices.DeleteFunc(s.records, func(r mailbox.Record) bool { return slices.Contains(ids, r.ID) })
	}
	return s.removeErr
}

func (s *store) Load(context.Context) ([]mailbox.Record, error) { return s.held(), nil }

func (s *store) held() []mailbox.Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.records)
}
