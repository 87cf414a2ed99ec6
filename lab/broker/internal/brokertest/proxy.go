package brokertest

import (
	"context"
	"io"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/broker/internal/relay"
	"github.com/pressurelab/pressurelab/lab/internal/feed"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Proxy stands between clients and a server, to play a bad network.
type Proxy struct {
	URL string // the server's, with the proxy's port

	route   feed.Route
	severed context.Context
	sever   context.CancelFunc
	frozen  atomic.Bool
	delay   atomic.Int64
}

// NewProxy forwards to the server at serverURL until the test ends.
func NewProxy(t testing.TB, serverURL string) *Proxy {
	u, err := url.Parse(serverURL)
	require.NoError(t, err)
	p := new(Proxy)
	p.severed, p.sever = context.WithCancel(context.Background())
	target := relay.Target{URLs: []*url.URL{u}, Protocol: func(*relay.Relay) (_, _ relay.Copier) { return p.copy, p.copy }}
	p.route, err = target.Route(scenario.Link{}, func() time.Duration { return 0 })
	require.NoError(t, err)
	p.URL = p.route.URL()
	t.Cleanup(p.Sever)
	return p
}

// Sever closes every connection and refuses new ones.
func (p *Proxy) Sever() {
	p.sever()
	p.route.Close()
}

// Connections is how many of the clients' are open.
func (p *Proxy) Connections() int { return p.route.Traffic().Open }

// Freeze leaves every connection open, and from now on passes nothing along.
func (p *Proxy) Freeze() { p.frozen.Store(true) }

// Delay holds up each read of either side for so long.
func (p *Proxy) Delay(d time.Duration) { p.delay.Store(int64(d)) }

// Disconnect closes the connections that there are. Clients may come back.
func (p *Proxy) Disconnect() {
	p.route.Cut()
	p.route.Restore()
}

func (p *Proxy) copy(to io.Writer, from io.Reader) {
	buf := make([]byte, 32<<10)
	for {
		n, err := from.Read(buf)
		if p.frozen.Load() {
			<-p.severed.Done()
			return
		}
		time.Sleep(time.Duration(p.delay.Load()))
		if _, failure := to.Write(buf[:n]); err != nil || failure != nil {
			return
		}
	}
}
