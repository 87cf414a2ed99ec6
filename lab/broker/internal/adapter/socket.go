package adapter

import (
	"context"
	"net"
	"syscall"
)

// socket is a connection that stalls and ends with its transport.
type socket struct {
	net.Conn
	transport *Transport
	release   func() bool
}

func (t *Transport) socket(conn net.Conn) *socket {
	return &socket{Conn: conn, transport: t, release: context.AfterFunc(t.ctx, func() { conn.Close() })}
}

func (s *socket) Read(p []byte) (int, error) {
	s.transport.awaitStall()
	n, err := s.Conn.Read(p)
	// A read that was already waiting when the stall began must not slip through.
	s.transport.awaitStall()
	return n, err
}

func (s *socket) Close() error {
	s.release()
	return s.Conn.Close()
}

// directSocket lets a client peek at the descriptor, which is how a pool finds out
// that the broker has closed an idle connection. A socket behind a link cannot: the
// link is always reading it.
type directSocket struct {
	*socket
	raw syscall.Conn
}

func (s directSocket) SyscallConn() (syscall.RawConn, error) { return s.raw.SyscallConn() }
