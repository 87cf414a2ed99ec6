package natsbus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
)

const (
	// nodeWait is how long a node has to let the bus in. One that takes longer is
	// taken to be down.
	nodeWait = time.Second

	probeEvery = 5 * time.Millisecond
)

// cluster is a connection to each node that a publisher could be on. A round trip
// proves nothing beyond a client's own node, but routes keep their order: once a
// probe has crossed one, so have the subscriptions and events that went before it.
type cluster struct {
	adapter.Endpoint
	publisher conn
	others    []conn
}

// findNodes joins the servers of the address, and those that they advertise. The
// publisher of a run with workers is in another process, and may be on any.
func (d *driver) findNodes(transport *adapter.Transport, publisher conn) *cluster {
	c := &cluster{Endpoint: d.Endpoint, publisher: publisher}
	joined, err := url.Parse(publisher.ConnectedUrl())
	if err != nil {
		return c
	}
	var joining sync.WaitGroup
	var mu sync.Mutex
	for _, server := range publisher.Servers() {
		u, err := url.Parse(server)
		if err != nil || u.Host == joined.Host {
			continue
		}
		if at := slices.IndexFunc(d.servers, func(given *url.URL) bool { return given.Host == u.Host }); at >= 0 {
			u = d.servers[at]
		} else {
			u.User = joined.User
		}
		joining.Go(func() {
			node, err := d.connect(impatient{transport}, func(error) {}, nats.Timeout(nodeWait), nats.NoReconnect(), func(o *nats.Options) error {
				o.Servers = []string{u.String()}
				return nil
			})
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				c.others = append(c.others, node)
			}
		})
	}
	joining.Wait()
	return c
}

// impatient dials a node that the bus can do without.
type impatient struct{ transport *adapter.Transport }

func (d impatient) Dial(_, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), nodeWait)
	defer cancel()
	return d.transport.DialContext(ctx, address)
}

// awaitInterest returns once every node knows of all that subscriber has subscribed to.
func (c *cluster) awaitInterest(subscriber conn) error {
	var probes errgroup.Group
	for _, node := range append([]conn{c.publisher}, c.others...) {
		probes.Go(func() error { return c.probe(node, subscriber) })
	}
	return probes.Wait()
}

// awaitEvents returns once every node has what the publisher has sent.
func (c *cluster) awaitEvents() {
	var probes sync.WaitGroup
	for _, node := range c.others {
		probes.Go(func() { _ = c.probe(c.publisher, node) }) // the ledger names what a broken route lost
	}
	probes.Wait()
}

// probe publishes on one connection until the other gets it, or either is lost.
func (c *cluster) probe(from, to conn) error {
	if from.ConnectedServerId() == to.ConnectedServerId() {
		return nil
	}
	sub, err := to.SubscribeSync(c.Topic("probe-" + rand.Text()))
	if err != nil {
		return err
	}
	defer sub.Unsubscribe()
	for deadline := time.Now().Add(adapter.CloseLimit); from.IsConnected() && to.IsConnected(); {
		if time.Now().After(deadline) {
			return fmt.Errorf("nothing published on the node at %s reached the one at %s within %v: they must be one cluster, and allow the subjects under pressurelab",
				from.ConnectedAddr(), to.ConnectedAddr(), adapter.CloseLimit)
		}
		if err := from.Publish(sub.Subject, nil); err != nil {
			return err
		}
		if _, err := sub.NextMsg(probeEvery); !errors.Is(err, nats.ErrTimeout) {
			return err
		}
	}
	return nil
}

func (c *cluster) close() {
	for _, node := range c.others {
		node.Close()
	}
}
