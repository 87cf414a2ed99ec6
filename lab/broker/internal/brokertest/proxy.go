package brokertest

import (
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Proxy stands between clients and a server, to play a bad network.
type Proxy struct {
	URL string // the server's, with the proxy's port

	listener  net.Listener
	accepting sync.WaitGroup
	frozen    atomic.Bool
	delay     atomic.Int64
	open      atomic.Int64
	copying   sync.WaitGroup

	mu    sync.Mutex
	conns []net.Conn
}

// NewProxy forwards to the server at serverURL until the test ends.
func NewProxy(t testing.TB, serverURL string) *Proxy {
	u, err := url.Parse(serverURL)
	require.NoError(t, err)
	listener, server := listen(t), u.Host
	u.Host = listener.Addr().String()
	p := &Proxy{URL: u.String(), listener: listener}
	p.accepting.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.forward(client, server)
		}
	})
	t.Cleanup(p.Sever)
	return p
}

// Sever closes every connection and refuses new ones.
func (p *Proxy) Sever() {
	p.listener.Close()
	p.accepting.Wait()
	p.Disconnect()
	p.copying.Wait()
}

// Connections is how many of the clients' are open.
func (p *Proxy) Connections() int { return int(p.open.Load()) }

// Freeze leaves every connection open, and from now on passes nothing along.
func (p *Proxy) Freeze() { p.frozen.Store(true) }

// Delay holds up each read of either side for so long.
func (p *Proxy) Delay(d time.Duration) { p.delay.Store(int64(d)) }

// Disconnect closes the connections that there are. Clients may come back.
func (p *Proxy) Disconnect() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		conn.Close()
	}
	p.conns = nil
}

func (p *Proxy) forward(client net.Conn, address string) {
	server, err := net.Dial("tcp", address)
	if err != nil {
		client.Close()
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns = append(p.conns, client, server)
	p.copying.Go(func() { p.copy(client, server) })
	p.open.Add(1)
	p.copying.Go(func() {
		defer p.open.Add(-1)
		p.copy(server, client)
	})
}

func (p *Proxy) copy(to io.WriteCloser, from io.Reader) {
	buf := make([]byte, 32<<10)
	for {
		n, err := from.Read(buf)
		if p.frozen.Load() {
			return
		}
		if err == nil {
			time.Sleep(time.Duration(p.delay.Load()))
			_, err = to.Write(buf[:n])
		}
		if err != nil {
			to.Close()
			return
		}
	}
}
