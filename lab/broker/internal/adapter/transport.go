package adapter

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

// stallCheck is how soon a stalled read notices that its transport is closing.
const stallCheck = 20 * time.Millisecond

// Transport makes the sockets of one client, and can slow, stall or cut them from below.
type Transport struct {
	ctx          context.Context
	cut          context.CancelFunc
	socketBuffer int
	link         scenario.Link
	pacer        *pacer // shared by its sockets, and by the transports of one subscriber

	stalled   atomic.Pointer[func() time.Duration] // nil before Impose
	finishing context.Context                      // once it ends, nothing is imposed
	finish    context.CancelFunc
}

// NewTransport returns a transport whose sockets have a receive buffer of that size, or the
// system's if it is zero. The link has no effect before [Transport.Impose].
func NewTransport(socketBuffer scenario.Size, link scenario.Link) *Transport {
	t := &Transport{socketBuffer: int(socketBuffer), link: link, pacer: &pacer{bandwidth: link.Bandwidth}}
	if socketBuffer == 0 && link.Bandwidth > 0 {
		t.socketBuffer = narrowBuffer
	}
	t.ctx, t.cut = context.WithCancel(context.Background())
	t.finishing, t.finish = context.WithCancel(t.ctx)
	return t
}

// Impose slows reading to the transport's link, and stops it for as long as stalled says.
// Call it after the handshake, which a fault at the run's first instant would hold up.
func (t *Transport) Impose(stalled func() time.Duration) { t.stalled.Store(&stalled) }

// Context ends when the transport is cut.
func (t *Transport) Context() context.Context { return t.ctx }

// Cut closes the transport's sockets and refuses new ones.
func (t *Transport) Cut() { t.cut() }

// Dial opens a TCP connection. It takes a network only because clients give one.
func (t *Transport) Dial(_, address string) (net.Conn, error) { return t.DialContext(t.ctx, address) }

// DialContext is Dial that gives up when ctx ends.
func (t *Transport) DialContext(ctx context.Context, address string) (net.Conn, error) {
	if t.ctx.Err() != nil {
		return nil, net.ErrClosed
	}
	ctx, cancel := context.WithTimeout(ctx, ConnectLimit)
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	tcp := conn.(*net.TCPConn)
	if t.socketBuffer > 0 {
		if err := tcp.SetReadBuffer(t.socketBuffer); err != nil {
			conn.Close()
			return nil, err
		}
	}
	if t.link != (scenario.Link{}) {
		return t.socket(overLink(conn, t)), nil
	}
	return directSocket{t.socket(conn), tcp}, nil
}

// DialTLS is Dial and a handshake, or Dial alone if config is nil.
func (t *Transport) DialTLS(address string, config *tls.Config) (net.Conn, error) {
	conn, err := t.Dial("tcp", address)
	if err != nil || config == nil {
		return conn, err
	}
	ctx, cancel := context.WithTimeout(t.ctx, ConnectLimit)
	defer cancel()
	secure := tls.Client(conn, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return secure, nil
}

// Connect runs handshake, and cuts the transport if it fails or is still waiting
// when ctx or ConnectLimit ends.
func (t *Transport) Connect(ctx context.Context, handshake func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, ConnectLimit, fmt.Errorf("no answer within %v", ConnectLimit))
	defer cancel()
	defer context.AfterFunc(ctx, t.cut)()
	err := handshake()
	if err == nil {
		return nil
	}
	t.cut()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// Finish lifts the link and any stall, and runs stop, cutting the transport under it
// at CloseLimit.
func (t *Transport) Finish(stop func()) {
	t.finish()
	defer t.cut()
	defer time.AfterFunc(CloseLimit, t.cut).Stop()
	stop()
}

func (t *Transport) imposing() bool { return t.stalled.Load() != nil && t.finishing.Err() == nil }

func (t *Transport) awaitStall() {
	for t.imposing() {
		left := (*t.stalled.Load())()
		if left <= 0 {
			return
		}
		Pause(t.finishing, min(left, stallCheck))
	}
}

// Pause waits for d, or returns false as soon as ctx ends.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// TrySend sends v if the channel has room.
func TrySend[T any](c chan<- T, v T) {
	select {
	case c <- v:
	default:
	}
}
