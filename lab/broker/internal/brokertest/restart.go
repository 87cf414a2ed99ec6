package brokertest

import (
	"fmt"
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
	port   int
	launch func(port int) (kill func(), err error)
	kill   func() // nil unless it has started
}

func (s *supervised) start() (err error) {
	s.kill, err = s.launch(s.port)
	return err
}

// supervise runs a server on a free port until the test ends, and returns its
// address. It tries again if another process took the port first.
func supervise(t testing.TB, launch func(port int) (kill func(), err error)) string {
	t.Helper()
	var err error
	for range 3 {
		s := &supervised{port: freePort(t), launch: launch}
		if err = s.start(); err == nil {
			return s.keep(t)
		}
	}
	t.Fatal(err)
	return ""
}

// keep lets a server run until the test ends, and returns its address.
func (s *supervised) keep(t testing.TB) string {
	address := fmt.Sprint("127.0.0.1:", s.port)
	running.Store(address, s)
	t.Cleanup(func() {
		running.CompareAndDelete(address, s)
		if s.kill != nil {
			s.kill()
		}
	})
	return address
}

// Kill ends a server at once. One from [NATS], which runs in this process, is shut down instead.
func Kill(t testing.TB, serverURL string) { find(t, serverURL).kill() }

// Restart starts a server again, with the port and files that it had before [Kill].
func Restart(t testing.TB, serverURL string) {
	s := find(t, serverURL)
	// A client may be using the port for a moment.
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.NoError(t, s.start()) }, startLimit, 10*time.Millisecond)
}

func find(t testing.TB, serverURL string) *supervised {
	u, err := url.Parse(serverURL)
	require.NoError(t, err)
	s, found := running.Load(u.Host)
	require.True(t, found, "no test has started a server at %s", u.Host)
	return s.(*supervised)
}
