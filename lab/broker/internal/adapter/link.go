package adapter

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

const (
	// linkWindow bounds the bytes on their way, as TCP's window does. It also makes
	// a link carry no more than this in each delay.
	linkWindow = 4 << 20
	maxPackets = 16 << 10

	// A packet is what the link carries in packetTime, up to maxPacket, so that one
	// event does not wait for the bytes of many behind it.
	packetTime = time.Millisecond
	maxPacket  = 64 << 10

	// catchUp is how far a busy link may fall behind its schedule, and make it up.
	catchUp = 100 * time.Millisecond

	// narrowBuffer is a socket's behind a narrow link. The kernel would otherwise take
	// megabytes that, on a real one, could not have left the broker yet.
	narrowBuffer = 128 << 10
)

// linkedConn reads a connection through a slow link. One goroutine takes bytes from
// the socket no faster than the bandwidth, so that the rest wait in the broker.
// Another hands them to the client after the delay. Writes go straight through.
type linkedConn struct {
	net.Conn
	transport *Transport

	packets chan packet
	window  *semaphore.Weighted
	near    net.Conn // the client's end of a pipe, which keeps its read deadlines
	failure error    // of the socket, set before the pipe's far end is closed

	closed  context.Context
	close   context.CancelFunc
	running sync.WaitGroup
}

type packet struct {
	data    []byte
	arrives time.Time
}

func overLink(conn net.Conn, transport *Transport) net.Conn {
	near, far := net.Pipe()
	c := &linkedConn{Conn: conn, transport: transport, near: near, packets: make(chan packet, maxPackets), window: semaphore.NewWeighted(linkWindow)}
	c.closed, c.close = context.WithCancel(context.Background())
	slowed, lift := context.WithCancel(transport.finishing)
	context.AfterFunc(c.closed, lift)
	c.running.Go(func() { c.transmit(slowed) })
	c.running.Go(func() { c.deliver(slowed, far) })
	return c
}

func (c *linkedConn) transmit(slowed context.Context) {
	defer close(c.packets)
	buf := make([]byte, maxPacket)
	for c.failure == nil {
		size := maxPacket
		if c.transport.imposing() {
			size = c.transport.pacer.packetSize()
		}
		asked := time.Now()
		n, err := c.Conn.Read(buf[:size])
		c.failure = err

		p := packet{data: bytes.Clone(buf[:n])}
		var crossed time.Time
		if c.transport.imposing() {
			crossed = c.transport.pacer.carry(n, asked, time.Now())
			p.arrives = crossed.Add(c.transport.link.Delay)
		}
		if c.window.Acquire(c.closed, int64(n)) != nil {
			return
		}
		c.packets <- p
		pauseUntil(slowed, crossed)
	}
}

func (c *linkedConn) deliver(slowed context.Context, far io.WriteCloser) {
	defer far.Close()
	for p := range c.packets {
		pauseUntil(slowed, p.arrives)
		if len(p.data) > 0 {
			_, _ = far.Write(p.data) // fails only once the client has closed
		}
		c.window.Release(int64(len(p.data)))
	}
}

func pauseUntil(ctx context.Context, t time.Time) {
	if left := time.Until(t); left > 0 {
		Pause(ctx, left)
	}
}

func (c *linkedConn) Read(p []byte) (int, error) {
	n, err := c.near.Read(p)
	switch err {
	case io.EOF:
		err = cmp.Or(c.failure, net.ErrClosed)
	case io.ErrClosedPipe:
		err = net.ErrClosed
	}
	return n, err
}

func (c *linkedConn) SetReadDeadline(t time.Time) error {
	_ = c.near.SetReadDeadline(t) // fails only once the pipe is closed, and Read then says why
	return nil
}

func (c *linkedConn) SetDeadline(t time.Time) error {
	return cmp.Or(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

func (c *linkedConn) Close() error {
	c.close()
	c.near.Close()
	defer c.running.Wait()
	return c.Conn.Close()
}

// pacer keeps the schedule of a link's bandwidth.
type pacer struct {
	bandwidth scenario.Bandwidth

	mu   sync.Mutex
	free time.Time // when the link has carried all that it was given
}

func (p *pacer) packetSize() int {
	if p.bandwidth == 0 {
		return maxPacket
	}
	return int(min(max(float64(p.bandwidth)*packetTime.Seconds(), 1), maxPacket))
}

// carry returns when n bytes have crossed, given when they were asked for and got.
// Timers fire late, so a link that had bytes waiting goes on from its schedule and
// not from now, or it would fall short of its bandwidth.
func (p *pacer) carry(n int, asked, got time.Time) time.Time {
	if p.bandwidth == 0 {
		return got
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if behind, idle := got.Sub(p.free), got.Sub(asked) > packetTime; behind > catchUp || behind > 0 && idle {
		p.free = got
	}
	p.free = p.free.Add(time.Duration(n) * time.Second / time.Duration(p.bandwidth))
	return p.free
}
