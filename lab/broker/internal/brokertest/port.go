package brokertest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
)

// A server may take seconds to listen on its port. These lie below the range from which
// the system gives ports to clients, so no connection takes one meanwhile.
const lowestPort, portCount = 10_000, 20_000

var (
	firstPort  = rand.Int64N(portCount) // keeps the tests of different packages apart
	portsTried atomic.Int64
)

// freePort returns a port on loopback that nothing listens on, and another at each call.
func freePort(t testing.TB) int {
	for range portCount {
		port := lowestPort + (firstPort+portsTried.Add(1))%portCount
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			listener.Close()
			return int(port)
		}
	}
	t.Fatal("no port on loopback is free")
	return 0
}
