package brokertest

import (
	"net"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// running holds the *supervised of each server, by its host and port.
var running sync.Map

type supervised struct {
	port  int
	start func(port int) (kill func(), err error)
	kill  func()
}

// supervise runs a server on a free port until the test ends, and returns its
// address. It tries again if another process took the port first.
func supervise(t *testing.T, start func(port int) (kill func(), err error)) string {
	t.Helper()
	var err error
	for range 3 {
		listener := listen(t)
		address := listener.Addr().(*net.TCPAddr)
		listener.Close()
		s := &supervised{port: address.Port, start: start}
		if s.kill, err = start(s.port); err != nil {
			continue
		}
		running.Store(address.String(), s)
		t.Cleanup(func() {
			running.CompareAndDelete(address.String(), s)
			s.kill()
		})
		return address.String()
	}
	t.Fatal(err)
	return ""
}

// Kill ends a server at once. NATS, which runs in this process, is shut down instead.
func Kill(t *testing.T, serverURL string) { find(t, serverURL).kill() }

// Restart starts a server again, with the port and files that it had before [Kill].
func Restart(t *testing.T, serverURL string) {
	s := find(t, serverURL)
	require.EventuallyWithT(t, func(t *assert.CollectT) { // a client may be using the port for a moment
		kill, err := s.start(s.port)
		require.NoError(t, err)
		s.kill = kill
	}, 3*startLimit, 10*time.Millisecond)
}

func find(t *testing.T, serverURL string) *supervised {
	u, err := url.Parse(serverURL)
	require.NoError(t, err)
	s, found := running.Load(u.Host)
	require.True(t, found, "no test has started a server at %s", u.Host)
	return s.(*supervised)
}
