package adapter

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"sync"

	"github.com/pressurelab/pressurelab/lab/bus"
)

// Consumer is a connection that receives. Its methods return once its transport is cut.
type Consumer interface {
	// Connect is called again after each failure. One that fails leaves nothing open.
	Connect() error

	// Receive passes on messages until ctx ends or the connection is lost.
	Receive(ctx context.Context) error

	// Leave finishes with the broker as a clean shutdown does.
	Leave()

	// Close disconnects, after Leave or in its place.
	Close()
}

// Session is a publisher's or a consumer's time on a broker, over as many connections
// as that takes.
type Session struct {
	Transport *Transport

	name   string          // among those that share its outages
	ctx    context.Context // ends when it is to leave
	outage *Outage
	done   chan struct{}
}

// NewSession returns a session that lasts until ctx ends. It takes the place of any
// earlier one of that name in the outage.
func NewSession(ctx context.Context, name string, t *Transport, o *Outage) *Session {
	return &Session{Transport: t, name: name, ctx: ctx, outage: o, done: make(chan struct{})}
}

// Active reports whether the session has yet to be told to leave.
func (s *Session) Active() bool { return s.ctx.Err() == nil }

// Crashed reports whether it is to be cut off, with no goodbye.
func (s *Session) Crashed() bool { return errors.Is(context.Cause(s.ctx), bus.ErrCrashed) }

// Done is closed once it has disconnected for good.
func (s *Session) Done() <-chan struct{} { return s.done }

// Run receives until the session ends.
func (s *Session) Run(c Consumer, connected bool) {
	s.reconnect(connected, c.Connect, func() error {
		defer c.Close()
		err := c.Receive(s.ctx)
		if s.Crashed() {
			s.Transport.Cut() // before the client can say goodbye
		} else if !s.Active() {
			c.Leave()
		}
		return err
	})
}

// reconnect serves one connection after another, and reports the outages between them.
func (s *Session) reconnect(connected bool, connect, serve func() error) {
	defer close(s.done)
	for ; connected || s.Active(); connected = false {
		var err error
		if !connected {
			if err = connect(); err == nil {
				s.Resumed()
			}
		}
		if err == nil {
			err = serve()
		}
		s.Lost(err)
		Pause(s.ctx, RetryPause)
	}
}

// Outage lasts from the loss of any of its sessions' connections until all that are
// still active have one again.
type Outage struct {
	Begin func(why string) (end func())

	mu   sync.Mutex
	down map[string]*Session
	end  func()
}

// Lost reports a lost connection. Only a client that reconnects by itself need call it.
func (s *Session) Lost(cause error) {
	if !s.Active() {
		return
	}
	o := s.outage
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.end == nil {
		o.down, o.end = map[string]*Session{}, o.Begin(Why(cause))
	}
	o.down[s.name] = s
}

// Resumed reports that the session has a connection again.
func (s *Session) Resumed() {
	o := s.outage
	o.mu.Lock()
	defer o.mu.Unlock()
	maps.DeleteFunc(o.down, func(name string, other *Session) bool { return name == s.name || !other.Active() })
	if len(o.down) == 0 && o.end != nil {
		o.end()
		o.end = nil
	}
}

// Disconnect is the note of a lost connection.
func Disconnect(why string) string { return "disconnected: " + why }

// Why words the cause of a lost connection, leaving out the port numbers that would
// make each differ from the last.
func Why(cause error) string {
	if errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF) {
		return "the broker closed the connection"
	}
	if op, ok := errors.AsType[*net.OpError](cause); ok {
		cause = op.Err
	}
	return cause.Error()
}
