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

// stallCheck is how soon a stalled read notices that its line is closing.
const stallCheck = 20 * time.Millisecond

// Line makes the sockets of one client, and can slow, stall or cut them from below.
type Line struct {
	ctx          context.Context
	cut          context.CancelFunc
	socketBuffer int
	link         scenario.Link
	pacer        *pacer // shared by its sockets, and by the lines of one subscriber

	stalled   atomic.Pointer[func() time.Duration] // nil before Impose
	finishing context.Context                      // once it ends, nothing is imposed
	finish    context.CancelFunc
}

// NewLine returns a line whose sockets have a receive buffer of that size, or the
// system's if it is zero. The link has no effect before [Line.Impose].
func NewLine(socketBuffer scenario.Size, link scenario.Link) *Line {
	l := &Line{socketBuffer: int(socketBuffer), link: link, pacer: &pacer{bandwidth: link.Bandwidth}}
	l.ctx, l.cut = context.WithCancel(context.Background())
	l.finishing, l.finish = context.WithCancel(l.ctx)
	return l
}

// Impose slows reading to the line's link, and stops it for as long as stalled says.
// Call it after the handshake, which a fault at the run's first instant would hold up.
func (l *Line) Impose(stalled func() time.Duration) { l.stalled.Store(&stalled) }

// Context ends when the line is cut.
func (l *Line) Context() context.Context { return l.ctx }

// Cut closes the line's sockets and refuses new ones.
func (l *Line) Cut() { l.cut() }

// Dial opens a TCP connection.
func (l *Line) Dial(network, address string) (net.Conn, error) {
	return l.DialContext(l.ctx, network, address)
}

// DialContext is Dial that gives up when ctx ends.
func (l *Line) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if l.ctx.Err() != nil {
		return nil, net.ErrClosed
	}
	ctx, cancel := context.WithTimeout(ctx, ConnectLimit)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		conn.Close()
		return nil, net.UnknownNetworkError(network)
	}
	if size := l.receiveBuffer(); size > 0 {
		if err := tcp.SetReadBuffer(size); err != nil {
			conn.Close()
			return nil, err
		}
	}
	if l.link != (scenario.Link{}) {
		return l.socket(overLink(conn, l)), nil
	}
	return directSocket{l.socket(conn), tcp}, nil
}

// receiveBuffer is small behind a narrow link. The kernel would otherwise take
// megabytes that, on a real one, could not have left the broker yet.
func (l *Line) receiveBuffer() int {
	if l.socketBuffer == 0 && l.link.Bandwidth > 0 {
		return narrowBuffer
	}
	return l.socketBuffer
}

// DialTLS is Dial and a handshake, or Dial alone if config is nil.
func (l *Line) DialTLS(address string, config *tls.Config) (net.Conn, error) {
	conn, err := l.Dial("tcp", address)
	if err != nil || config == nil {
		return conn, err
	}
	ctx, cancel := context.WithTimeout(l.ctx, ConnectLimit)
	defer cancel()
	secure := tls.Client(conn, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return secure, nil
}

// Connect runs handshake, and cuts the line if it fails or is still waiting
// when ctx or ConnectLimit ends.
func (l *Line) Connect(ctx context.Context, handshake func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, ConnectLimit, fmt.Errorf("no answer within %v", ConnectLimit))
	defer cancel()
	defer context.AfterFunc(ctx, l.cut)()
	err := handshake()
	if err == nil {
		return nil
	}
	l.cut()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// Finish lifts the link and any stall, and runs stop, cutting the line under it
// at CloseLimit.
func (l *Line) Finish(stop func()) {
	l.finish()
	defer l.cut()
	defer time.AfterFunc(CloseLimit, l.cut).Stop()
	stop()
}

func (l *Line) imposing() bool { return l.stalled.Load() != nil && l.finishing.Err() == nil }

func (l *Line) awaitStall() {
	for l.imposing() {
		left := (*l.stalled.Load())()
		if left <= 0 {
			return
		}
		Pause(l.finishing, min(left, stallCheck))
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
