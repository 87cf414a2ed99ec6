//go:build pressure

package crashtest

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
)

func TestAClusterThatLosesItsLeaderMidRunLosesNoAcceptedCommand(t *testing.T) {
	urls, nodes := startCluster(t)
	h := newHistory(t, urls, "")
	h.killAfterAnEffect()

	h.start(false, false)
	h.await(accepted, 2000)
	require.NoError(t, nodes[streamLeader(t, urls)].Process.Kill())
	lost := time.Now()
	h.await(accepted, 4000) // more than its output can have been ahead of us
	t.Logf("the same process had 4,000 more commands accepted within %v of the loss", time.Since(lost).Round(time.Second))
	h.kill()
	h.assertEachEffectHappenedOnce()
}

// startCluster runs three nodes, each a process.
func startCluster(t *testing.T) (urls string, byName map[string]*process) {
	ports := freePorts(t, 6)
	var clients, routes []string
	for i := range 3 {
		clients = append(clients, fmt.Sprint("nats://127.0.0.1:", ports[i]))
		routes = append(routes, fmt.Sprint("nats://127.0.0.1:", ports[3+i]))
	}
	byName = map[string]*process{}
	for i, name := range []string{"a", "b", "c"} {
		byName[name] = spawn(t, role{Node: &node{name, t.TempDir(), ports[i], ports[3+i], routes}})
	}
	return strings.Join(clients, ","), byName
}

// freePorts is needed because each node must be told the others' ports before any starts.
func freePorts(t *testing.T, n int) (ports []int) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports
}

func streamLeader(t *testing.T, urls string) (name string) {
	conn, err := nats.Connect(urls)
	require.NoError(t, err)
	defer conn.Close()
	js, err := natsjs.New(conn)
	require.NoError(t, err)
	streams := js.ListStreams(t.Context())
	for info := range streams.Info() {
		require.Len(t, info.Cluster.Replicas, 2, "followers")
		if !strings.HasSuffix(info.Config.Name, "_notes") {
			name = info.Cluster.Leader
		}
	}
	require.NoError(t, streams.Err())
	require.NotEmpty(t, name, "the stream's leader")
	return name
}
