package brokertest

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// RedisCluster starts two nodes, each with half of the slots, and returns the URLs of their streams.
func RedisCluster(t testing.TB) (urls []string) {
	t.Helper()
	const half = 1 << 13
	var nodes []*redis.Client
	for i := range 2 {
		gossip := freePort(t)
		url := RedisStreams(t, Config{Lines: []string{"cluster-enabled yes", fmt.Sprint("cluster-port ", gossip)}})
		_, address, _ := strings.Cut(url, "://")
		node := redis.NewClient(&redis.Options{Addr: address, Protocol: 2})
		defer node.Close()
		require.NoError(t, node.Do(t.Context(), "CLUSTER", "ADDSLOTSRANGE", i*half, (i+1)*half-1).Err())
		if host, port, _ := net.SplitHostPort(address); i > 0 {
			require.NoError(t, nodes[0].Do(t.Context(), "CLUSTER", "MEET", host, port, gossip).Err())
		}
		urls, nodes = append(urls, url), append(nodes, node)
	}
	for _, node := range nodes {
		require.Eventually(t, func() bool { return strings.Contains(node.ClusterInfo(t.Context()).Val(), "cluster_state:ok") }, startLimit, 20*time.Millisecond)
	}
	return urls
}
