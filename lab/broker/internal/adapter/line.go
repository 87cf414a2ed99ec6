package adapter

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync/atomic"
	"time"
)

// stallCheck is how soon a stalled read notices that its line is closing.
const stallCheck = 20 * time.Millisecond

// Line makes the sockets of one client, and can stall or cut them from below.
type Line struct {
	ctx          context.Context
	cut          context.CancelFunc
	socketBuffer int
	stalled      atomic.Pointer[func() time.Duration]
}

func newLine(socketBuffer int) *Line {
	ctx, cut := context.WithCancel(context.Background())
	return &Line{ctx: ctx, cut: cut, socketBuffer: socketBuffer}
}

// Context ends when the line is cut.
func (l *Line) Context() context.Context { return l.ctx }

// Cut closes the line's sockets and refuses new ones.
func (l *Line) Cut() { l.cut() }

// Dial opens a TCP connection.
func (l *Line) Dial(network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: ConnectLimit}).DialContext(l.ctx, network, address)
	if err != nil {
		return nil, err
	}
	if l.socketBuffer > 0 {
		if err := conn.(*net.TCPConn).SetReadBuffer(l.socketBuffer); err != nil {
			conn.Close()
			return nil, err
		}
	}
	return &socket{Conn: conn, line: l, release: context.AfterFunc(l.ctx, func() { conn.Close() })}, nil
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

// connect runs handshake, and cuts the line if it fails or is still waiting
// when ctx or ConnectLimit ends.
func (l *Line) connect(ctx context.Context, handshake func() error) error {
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

// finish ends any stall and runs stop, cutting the line under it at CloseLimit.
func (l *Line) finish(stop func()) {
	l.stalled.Store(nil)
	defer l.cut()
	defer time.AfterFunc(CloseLimit, l.cut).Stop()
	stop()
}

func (l *Line) awaitStall() {
	for {
		stalled := l.stalled.Load()
		if stalled == nil {
			return
		}
		left := (*stalled)()
		if left <= 0 || !Pause(l.ctx, min(left, stallCheck)) {
			return
		}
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

type socket struct {
	net.Conn
	line    *Line
	release func() bool
}

func (s *socket) Read(p []byte) (int, error) {
	s.line.awaitStall()
	n, err := s.Conn.Read(p)
	// A read that was already waiting when the stall began must not slip through.
	s.line.awaitStall()
	return n, err
}

func (s *socket) Close() error {
	s.release()
	return s.Conn.Close()
}
