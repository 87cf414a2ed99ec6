// Package experiments_test asks what the shape of a pub/sub system costs. Each
// benchmark is one question, and docs/performance.md has the answers.
package experiments_test

import (
	"bytes"
	"context"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/internal/driver/fanout"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// inboxBus is the built-in bus seen from outside, where the lab times each Publish.
// It carries whole events, as a program's own bus would.
type inboxBus struct {
	copying bool // each subscriber gets a payload of its own
	inboxes fanout.Bus[lab.Event]
	closed  chan struct{}
	readers sync.WaitGroup
}

func withInboxes(copying bool) lab.Option {
	return lab.WithBus(func() *inboxBus { return &inboxBus{copying: copying, closed: make(chan struct{})} })
}

func (b *inboxBus) Subscribe(_ context.Context, s lab.Subscriber) error {
	inbox := fanout.NewInbox[lab.Event]()
	b.inboxes = append(b.inboxes, inbox)
	b.readers.Go(func() { read(inbox, b.closed, s.Deliver) })
	return nil
}

func (b *inboxBus) Publish(_ context.Context, e lab.Event) error {
	for _, inbox := range b.inboxes {
		own := e
		if b.copying {
			own.Payload = bytes.Clone(e.Payload)
		}
		inbox.Push(own)
	}
	return nil
}

func (b *inboxBus) Close() error {
	close(b.closed)
	b.readers.Wait()
	return nil
}

// read returns once closed is, and all that came before has been delivered.
func read[T any](inbox *fanout.Inbox[T], closed <-chan struct{}, deliver func(T)) {
	for open := true; open; {
		select {
		case <-inbox.Ready():
		case <-closed:
			open = false
		}
		inbox.Drain(func(batch []T) {
			for _, value := range batch {
				deliver(value)
			}
		})
	}
}
