// Package relay passes a program's connections on to its broker through loopback, so that
// a run can slow or cut them.
package relay

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"io"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/internal/feed"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Copier carries one direction of a connection until either end fails.
type Copier func(to io.Writer, from io.Reader)

// Target is a broker, as its clients name it. A feed embeds one.
type Target struct {
	URLs []*url.URL
	Port string // of a URL that has none

	// A secure client goes direct, since it would not accept the broker's certificate from loopback.
	Secure bool

	// Protocol gives the copiers of a new connection. Without it, bytes pass as they are.
	Protocol func(*Relay) (requests, replies Copier)
}

// Relay is a [feed.Route].
type Relay struct {
	target   Target
	address  string
	link     scenario.Link
	stalled  func() time.Duration
	running  sync.WaitGroup
	onCommit atomic.Pointer[func(feed.Account)]

	mu        sync.Mutex
	transport *adapter.Transport
	listeners map[string]net.Listener // by the broker's address; nil once closed
	traffic   feed.Traffic
}

// Route opens a relay whose address is the target's URLs, with commas between.
func (target Target) Route(link scenario.Link, stalled func() time.Duration) (_ feed.Route, err error) {
	r := &Relay{target: target, link: link, stalled: stalled, listeners: map[string]net.Listener{}}
	r.Restore()
	var list []string
	for _, u := range target.URLs {
		near := *u
		if !target.Secure {
			if near.Host, err = r.To(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), target.Port))); err != nil {
				r.Close()
				return nil, err
			}
		}
		list = append(list, strings.ReplaceAll(strings.TrimPrefix(near.String(), "//"), ",", "%2C"))
	}
	r.address = strings.Join(list, ",")
	return r, nil
}

// To returns the address on loopback that leads to a broker's.
func (r *Relay) To(broker string) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.listeners == nil {
		return "", net.ErrClosed
	}
	if r.listeners[broker] == nil {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return "", err
		}
		r.listeners[broker] = listener
		r.running.Go(func() {
			for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
				r.running.Go(func() { r.carry(client, broker) })
			}
		})
	}
	return r.listeners[broker].Addr().String(), nil
}

func (r *Relay) carry(client net.Conn, broker string) {
	defer client.Close()
	r.mu.Lock()
	transport := r.transport
	r.mu.Unlock()
	server, err := transport.Dial("tcp", broker)
	if err != nil {
		return
	}
	defer context.AfterFunc(transport.Context(), func() { client.Close() })()
	r.Note(func(t *feed.Traffic) { t.Opened++; t.Open++ })
	defer r.Note(func(t *feed.Traffic) { t.Open-- })

	requests, replies := Copier(Verbatim), Copier(Verbatim)
	if r.target.Protocol != nil {
		requests, replies = r.target.Protocol(r)
	}
	r.running.Go(func() {
		// What a dead client wrote last must still reach the broker, so only the way back closes.
		replies(client, server)
		_ = client.(*net.TCPConn).CloseWrite()
		_ = client.SetReadDeadline(time.Now().Add(lastWords))
	})
	requests(server, client)
	server.Close()
}

// lastWords is how long a client is listened to once nothing can be sent to it.
const lastWords = 200 * time.Millisecond

// Verbatim is the Copier that changes nothing.
func Verbatim(to io.Writer, from io.Reader) { _, _ = io.Copy(to, from) }

// maxFrame bounds a frame that is read into memory.
const maxFrame = 16 << 20

// Frames is the Copier for a protocol whose frames open with a header of that size, from which
// length tells that of the whole frame. Each goes through edit, unless it is over maxFrame.
func Frames(headerSize int, length func(header []byte) int64, edit func(frame []byte) []byte) Copier {
	return func(to io.Writer, from io.Reader) {
		in := bufio.NewReaderSize(from, 64<<10)
		var frame bytes.Buffer
		for {
			header, err := in.Peek(headerSize)
			if err != nil {
				return
			}
			if n := length(header); n > maxFrame {
				_, err = io.CopyN(to, in, n)
			} else if _, err = io.CopyN(&frame, in, n); err == nil {
				_, err = to.Write(edit(frame.Next(int(n))))
			}
			if err != nil {
				return
			}
		}
	}
}

// Note changes what the relay has seen.
func (r *Relay) Note(change func(*feed.Traffic)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.traffic)
}

// OnCommit implements [feed.Route].
func (r *Relay) OnCommit(hear func(feed.Account)) { r.onCommit.Store(&hear) }

// Commit is for a Protocol to call, before it passes a commit on.
func (r *Relay) Commit(settles feed.Account) {
	if hear := r.onCommit.Load(); hear != nil && *hear != nil {
		(*hear)(settles)
	}
}

// URL implements [feed.Route].
func (r *Relay) URL() string { return r.address }

// Traffic implements [feed.Route].
func (r *Relay) Traffic() feed.Traffic {
	r.mu.Lock()
	defer r.mu.Unlock()
	traffic := r.traffic
	traffic.Direct = r.listeners != nil && len(r.listeners) == 0
	return traffic
}

// Cut implements [feed.Route].
func (r *Relay) Cut() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.transport.Cut()
	return r.traffic.Open
}

// Restore implements [feed.Route].
func (r *Relay) Restore() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.listeners != nil && (r.transport == nil || r.transport.Context().Err() != nil) {
		r.transport = adapter.NewTransport(0, r.link)
		r.transport.Impose(r.stalled)
	}
}

// Close implements [feed.Route].
func (r *Relay) Close() {
	r.mu.Lock()
	for _, listener := range r.listeners {
		listener.Close()
	}
	r.listeners = nil
	r.transport.Cut()
	r.mu.Unlock()
	r.running.Wait()
}
