package jetstreambus

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/natsconn"
	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
	"github.com/pressurelab/pressurelab/lab/bus"
)

// pullExpiry is how long the server keeps a request for messages.
const pullExpiry = 5 * time.Second

var ack, nak = []byte("+ACK"), []byte("-NAK")

// consumer pulls as many messages as its member has room for. It speaks the pull
// protocol itself: the client's Consume counts a message as gone once it is handed
// over, not once it is acknowledged, and so cannot keep to a prefetch.
type consumer struct {
	*backlog
	member  *workqueue.Member
	refusal []byte

	conn  atomic.Pointer[natsconn.Conn] // an answer goes over the latest
	inbox *nats.Subscription

	mu        sync.Mutex
	unsettled map[string]struct{} // their reply subjects
}

func (l *backlog) Consumer(m *workqueue.Member) adapter.Consumer {
	c := &consumer{backlog: l, member: m, refusal: nak, unsettled: map[string]struct{}{}}
	if delay := l.group.Consume.NackDelay; delay > 0 {
		c.refusal = fmt.Appendf(nil, `-NAK {"delay": %d}`, delay)
	}
	if c, window := l.group.Consume, l.made.Config.MaxAckPending; c.MaxUnacked == 0 && window > 0 && (c.NackDelay > 0 || (l.group.Size()+1)*c.Prefetch > window) {
		l.group.Differs(fmt.Sprintf("JetStream stops delivering while %d events are held or wait for nack_delay; with consume.max_unacked the two agree", window))
	}
	return c
}

func (c *consumer) Connect() error {
	conn, err := natsconn.Dial(c.url, c.member.Transport, nats.NoReconnect(), nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
		c.group.Note(err.Error())
	}))
	if err != nil {
		return err
	}
	c.conn.Store(&conn)
	if c.inbox, err = conn.SubscribeSync(nats.NewInbox()); err == nil {
		err = cmp.Or(c.inbox.SetPendingLimits(-1, -1), conn.FlushTimeout(adapter.ConnectLimit), forbidden(conn))
	}
	if err != nil {
		c.Close()
	}
	return err
}

func (c *consumer) Receive(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	conn := c.conn.Load()
	defer context.AfterFunc(conn.Over, func() { cancel(context.Cause(conn.Over)) })()
	for room := c.member.Room(ctx, 1); room > 0; room = c.member.Room(ctx, 1) {
		if err := c.pull(ctx, c.batch(room)); err != nil && !conn.IsClosed() {
			return err
		} else if err != nil {
			<-ctx.Done() // for the cause
		}
	}
	return context.Cause(ctx)
}

// pull returns once its request is filled or has expired. Until then nothing waits
// in the stream, so room that opens meanwhile needs no request of its own.
func (c *consumer) pull(ctx context.Context, n int) error {
	subject := "$JS.API.CONSUMER.MSG.NEXT." + c.config.Name + "." + c.made.Name
	if err := c.conn.Load().PublishRequest(subject, c.inbox.Subject, fmt.Appendf(nil, `{"batch":%d,"expires":%d}`, n, pullExpiry)); err != nil {
		return err
	}
	// A node that dies takes its requests with it, and another node's client is not told.
	waiting, cancel := context.WithTimeout(ctx, 2*pullExpiry)
	defer cancel()
	for range n {
		m, err := c.inbox.NextMsgWithContext(waiting)
		switch {
		case err != nil && waiting.Err() != nil:
			return nil
		case err != nil:
			return err
		case m.Reply == "" && m.Header.Get("Status") == "408":
			return nil
		case m.Reply == "":
			return fmt.Errorf("the server ended the pull: %s", m.Header.Get("Description"))
		}
		c.mu.Lock()
		c.unsettled[m.Reply] = struct{}{}
		c.mu.Unlock()
		c.member.Offer(ctx, m.Data, 0, func(s bus.Settlement) {
			if s == bus.Ack {
				c.answer(m.Reply, ack)
			} else {
				c.answer(m.Reply, c.refusal)
				c.noteRefusal()
			}
		})
	}
	return nil
}

func (l *backlog) noteRefusal() {
	if c := l.group.Consume; c.Attempts == 0 && c.NackDelay == 0 {
		l.group.Differs("on JetStream the events that wait may overtake a refused event, so one that always fails slows the queue and need not block it; with consume.attempts the two agree")
	}
}

func (c *consumer) answer(reply string, with []byte) {
	c.mu.Lock()
	delete(c.unsettled, reply)
	c.mu.Unlock()
	_ = c.conn.Load().Publish(reply, with) // if it fails, Receive does
}

// Leave refuses what the member holds and what is on its way, since the server
// would otherwise wait for ack_wait. At the run's end that would only use up attempts.
func (c *consumer) Leave() {
	conn := c.conn.Load()
	defer conn.FlushTimeout(adapter.CloseLimit)
	if c.group.Ended() {
		return
	}
	if c.inbox.Drain() == nil {
		for m, err := c.inbox.NextMsg(adapter.CloseLimit); err == nil; m, err = c.inbox.NextMsg(adapter.CloseLimit) {
			if m.Reply != "" {
				c.answer(m.Reply, nak)
			}
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for reply := range c.unsettled {
		_ = conn.Publish(reply, nak) // after a failure, ack_wait hands it back
	}
}

func (c *consumer) Close() {
	if c.member.Crashed() && c.group.Consume.AckWait == 0 {
		c.group.Differs(fmt.Sprintf("JetStream does not notice a crash, so what the member held waits for the server's ack_wait of %v; with consume.ack_wait the two agree", c.made.Config.AckWait))
	}
	c.conn.Load().Close()
}
