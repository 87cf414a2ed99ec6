package natsbus

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/bus"
)

type subscription struct {
	driver *driver
	in     *adapter.Inbox
	conn   conn
	sub    *nats.Subscription
	done   chan struct{} // closed when the client has made its last delivery

	emptied atomic.Bool // all that it was owed has been delivered

	mu       sync.Mutex
	declared int
	left     bool // what is dropped from now on was not owed
}

func (d *driver) Subscribe(in *adapter.Inbox) (adapter.Consumer, error) {
	s := &subscription{driver: d, in: in, done: make(chan struct{})}
	return s, s.Connect()
}

func (s *subscription) Connect() (err error) {
	s.conn, err = s.driver.connect(s.in.Transport, s.in.Lost,
		nats.ReconnectHandler(func(*nats.Conn) { s.in.Resumed() }),
		nats.ErrorHandler(s.onError),
	)
	if err != nil {
		return err
	}
	if err = s.subscribe(); err != nil {
		s.conn.Close()
	}
	return err
}

// Receive only waits: the client delivers, and reconnects, by itself.
func (*subscription) Receive(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func (s *subscription) subscribe() (err error) {
	s.sub, err = s.conn.Subscribe(s.in.Topic, func(m *nats.Msg) {
		if s.emptied.Load() {
			return
		}
		s.in.Receive(m.Data)
		// The client announces only the first of a run of drops.
		s.declareDrops(m.Sub)
	})
	if err != nil {
		return err
	}
	s.sub.SetClosedHandler(func(string) { close(s.done) })
	err = s.sub.SetPendingLimits(
		cmp.Or(s.in.Options.PendingMessages, nats.DefaultSubPendingMsgsLimit),
		cmp.Or(int(s.in.Options.PendingBytes), nats.DefaultSubPendingBytesLimit),
	)
	if err != nil {
		return err
	}
	// A refusal by the server's permissions comes before the round trip ends.
	if err := s.conn.roundTrip(adapter.ConnectLimit); err != nil {
		return err
	}
	if err := s.conn.LastError(); err != nil && !errors.Is(err, nats.ErrSlowConsumer) {
		return err
	}
	return s.driver.nodes.awaitInterest(s.conn)
}

func (s *subscription) onError(_ *nats.Conn, sub *nats.Subscription, err error) {
	if errors.Is(err, nats.ErrSlowConsumer) {
		s.declareDrops(sub)
	} else {
		s.in.Note(err.Error())
	}
}

func (s *subscription) declareDrops(sub *nats.Subscription) {
	s.mu.Lock()
	defer s.mu.Unlock()
	dropped, err := sub.Dropped()
	if err != nil || s.left || dropped == s.declared {
		return
	}
	if s.declared == 0 {
		s.in.Note("slow consumer: the client is dropping what exceeds its pending limits")
	}
	s.in.Declare(bus.Loss{Outcome: bus.Dropped, Cause: "NATS client over its pending limit", Count: dropped - s.declared})
	s.declared = dropped
}

// Leave takes the answer to a ping for the end of what the subscriber is owed. The
// client's own Unsubscribe would discard all that it holds.
func (s *subscription) Leave() {
	// A slow link may take long, and a transport that is cut ends the wait. Without a
	// connection, what the client holds is still worth handing over.
	_ = s.conn.roundTrip(24 * time.Hour)
	s.declareDrops(s.sub)
	s.mu.Lock()
	s.left = true
	s.mu.Unlock()

	emptied := make(chan struct{})
	if s.conn.Barrier(func() { s.emptied.Store(true); close(emptied) }) == nil {
		<-emptied
	}
}

func (s *subscription) Close() {
	s.conn.Close()
	<-s.done
}
