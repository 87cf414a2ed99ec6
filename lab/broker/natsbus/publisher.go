package natsbus

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/natsconn"
)

// blockedWait is how long a write may go on after its context has ended.
const blockedWait = 500 * time.Millisecond

// publisher waits for the server after the first event of each topic, and after each
// while the server refuses them. A refusal names no event, so only then can Publish
// return it.
type publisher struct {
	*driver
	conn      conn
	transport *adapter.Transport
	to        adapter.Reporter

	trusted   sync.Map // of topics
	published atomic.Bool

	trying   sync.Mutex
	returned map[error]bool // refusals that Publish has returned, until onError sees them too
}

func (d *driver) Publisher(transport *adapter.Transport, to adapter.Reporter) (_ adapter.Publisher, err error) {
	p := &publisher{driver: d, transport: transport, to: to, returned: map[error]bool{}}
	p.conn, err = d.connect(transport, func(cause error) { to.Note(adapter.Disconnect(adapter.Why(cause))) },
		nats.ReconnectHandler(func(*nats.Conn) { to.Note("reconnected") }),
		nats.ErrorHandler(p.onError),
	)
	if err != nil {
		return nil, err
	}
	d.nodes = d.findNodes(transport, p.conn)
	return p, nil
}

func (p *publisher) Publish(ctx context.Context, m adapter.Message) (err error) {
	// With its buffer full the client writes to the socket, and takes no context.
	keep := context.AfterFunc(ctx, p.cutIfBlocked)
	if _, trusted := p.trusted.Load(m.Topic); trusted {
		err = p.conn.Publish(m.Topic, m.Data)
	} else {
		err = p.try(m)
	}
	if !keep() && err != nil {
		return ctx.Err()
	}
	return err
}

// cutIfBlocked spares a sound connection, whose buffer holds accepted events.
func (p *publisher) cutIfBlocked() {
	defer time.AfterFunc(blockedWait, p.transport.Cut).Stop()
	p.conn.Status() // waits for the lock that a blocked write holds
}

func (p *publisher) try(m adapter.Message) error {
	p.trying.Lock()
	defer p.trying.Unlock()
	before := p.conn.LastError()
	if err := p.conn.Publish(m.Topic, m.Data); err != nil {
		return err
	}
	_ = p.conn.roundTrip(adapter.RefusalWait) // a refusal that comes later goes to onError
	if after := p.conn.LastError(); after != before && natsconn.ForbiddenSubject(after) == m.Topic {
		p.returned[after] = true
		return natsconn.ErrForbidden
	}
	p.trusted.Store(m.Topic, true)
	p.published.Store(true)
	return nil
}

func (p *publisher) onError(_ *nats.Conn, _ *nats.Subscription, err error) {
	topic := natsconn.ForbiddenSubject(err)
	if topic == "" {
		p.to.Note(err.Error())
		return
	}
	p.trying.Lock()
	returned := p.returned[err]
	delete(p.returned, err)
	p.trusted.Delete(topic)
	p.trying.Unlock()
	if !returned {
		p.to.Rejected(topic, natsconn.ErrForbidden, 0)
	}
}

func (p *publisher) Flush() error {
	if err := p.conn.roundTrip(adapter.CloseLimit); err != nil {
		return err
	}
	p.nodes.awaitEvents()
	return nil
}

func (p *publisher) Close() {
	if p.Flush() != nil && p.published.Load() {
		p.to.Note("the broker never acknowledged the last events")
	}
	p.nodes.close()
	p.conn.Close()
}
