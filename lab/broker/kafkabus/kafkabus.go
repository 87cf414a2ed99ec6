// Package kafkabus runs the lab over Kafka, with a consumer group for each subscriber
// that has consume.
//
// A bus that finds itself on kfake, franz-go's imitation of a cluster, says so in its name.
package kafkabus

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/address"
	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
	"github.com/pressurelab/pressurelab/lab/bus"
)

const (
	imitation = "an imitation of Kafka (kfake)"

	// batchFraming is the most that a batch of one record adds to its value, beside its key.
	batchFraming = 128
)

// Opener joins the cluster at url, or at several with commas between. A URL is kafka://
// or kafka+tls://, and may carry USER:PASSWORD@. Its options are sasl (plain, the
// default, scram-sha-256 or scram-sha-512), replicas (of each topic), tls_ca, tls_cert and
// tls_key. Those of the first URL hold for all. The bus is a [bus.Queue].
func Opener(url string) bus.Opener {
	return func(ctx context.Context, setup bus.Setup) (bus.Bus, error) {
		b, err := newBroker(url, setup)
		if err != nil {
			return nil, err
		}
		return workqueue.Open(ctx, b.Endpoint, b)
	}
}

// Imitation starts kfake on loopback for each run, and stops it when the bus closes.
// It speaks Kafka's protocol, and has no disk, replication or throttling.
func Imitation() bus.Opener {
	return func(ctx context.Context, setup bus.Setup) (bus.Bus, error) {
		cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(leastSession), kfake.GroupMaxSessionTimeout(24*time.Hour),
			kfake.BrokerConfigs(map[string]string{minSession: fmt.Sprint(leastSession.Milliseconds()), maxSession: fmt.Sprint((24 * time.Hour).Milliseconds())}))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", imitation, err)
		}
		at := &adapter.Endpoint{Name: imitation, Separator: ".", Setup: setup}
		return workqueue.Open(ctx, at, &broker{Endpoint: at, seeds: cluster.ListenAddrs(), embedded: cluster})
	}
}

type broker struct {
	*adapter.Endpoint
	address  string         // without credentials
	embedded *kfake.Cluster // if the run has its own imitation
	seeds    []string
	tls      *tls.Config
	login    []kgo.Opt
	replicas int16 // zero is the cluster's default

	manager *kgo.Client
	admin   *kadm.Client     // over manager
	limits  map[string]int64 // those of the broker's settings that it lets us read

	starts sync.Map // the first offset that Trim has left, by shard

	mu          sync.Mutex
	topics      map[string]*topic // that the run has created; nil if it asked, and got no answer
	replication replication
}

func newBroker(list string, setup bus.Setup) (*broker, error) {
	urls, err := address.Parse(list)
	if err != nil {
		return nil, err
	}
	b := &broker{address: address.Redact(list)}
	b.Endpoint = &adapter.Endpoint{Name: "Kafka at " + b.address, Separator: ".", Setup: setup}
	first := urls[0]
	if b.tls, err = address.TLS(first, strings.HasSuffix(first.Scheme, "+tls")); err != nil {
		return nil, err
	}
	if b.login, err = login(first); err != nil {
		return nil, fmt.Errorf("%v: %w", b, err)
	}
	if text := address.Take(first, "replicas"); text != "" {
		replicas, err := strconv.ParseInt(text, 10, 16)
		if err != nil || replicas < 1 {
			return nil, fmt.Errorf("%v: replicas must be a number from 1", b)
		}
		b.replicas = int16(replicas)
	}
	for _, u := range urls {
		if u.RawQuery != "" {
			return nil, fmt.Errorf("%v: the options are sasl, replicas, tls_ca, tls_cert and tls_key, on the first URL", b)
		}
		b.seeds = append(b.seeds, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "9092")))
	}
	return b, nil
}

func login(u *url.URL) ([]kgo.Opt, error) {
	mechanism := strings.ToLower(address.Take(u, "sasl"))
	if u.User == nil {
		if mechanism != "" {
			return nil, errors.New("sasl needs USER:PASSWORD@")
		}
		return nil, nil
	}
	user := u.User.Username()
	password, _ := u.User.Password()
	switch cmp.Or(mechanism, "plain") {
	case "plain":
		return []kgo.Opt{kgo.SASL(plain.Auth{User: user, Pass: password}.AsMechanism())}, nil
	case "scram-sha-256":
		return []kgo.Opt{kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha256Mechanism())}, nil
	case "scram-sha-512":
		return []kgo.Opt{kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha512Mechanism())}, nil
	}
	return nil, errors.New("sasl must be plain, scram-sha-256 or scram-sha-512")
}

func (b *broker) client(transport *adapter.Transport, more ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat(b.login, more, []kgo.Opt{
		kgo.SeedBrokers(b.seeds...),
		kgo.ClientID("pressurelab"),
		kgo.DisableClientMetrics(),
		kgo.WithContext(transport.Context()),
		kgo.MetadataMinAge(adapter.RetryPause),
		kgo.RetryBackoffFn(func(int) time.Duration { return adapter.RetryPause }),
		kgo.Dialer(func(_ context.Context, _, address string) (net.Conn, error) {
			config := b.tls.Clone()
			if config != nil {
				config.ServerName, _, _ = net.SplitHostPort(address) // each broker has its own
			}
			return transport.DialTLS(address, config)
		}),
	})...)
}

// The broker's settings that limit what a run may ask for, or change its course.
const (
	maxMessage = "message.max.bytes"
	minSession = "group.min.session.timeout.ms"
	maxSession = "group.max.session.timeout.ms"
	firstDelay = "group.initial.rebalance.delay.ms"
)

func (b *broker) Open(transport *adapter.Transport) error {
	client, err := b.client(transport, kgo.RequestRetries(2))
	if err != nil {
		return err
	}
	b.manager, b.admin = client, kadm.NewClient(client)
	b.topics = map[string]*topic{}
	if err := client.Ping(transport.Context()); errors.Is(err, io.EOF) {
		return errors.New("the broker closed the connection: check the password and sasl, and whether it expects TLS")
	} else if err != nil {
		return err
	}
	cluster, err := b.admin.BrokerMetadata(transport.Context())
	if err != nil {
		return err
	}
	if cluster.Cluster == "kfake" && b.embedded == nil {
		b.Name = imitation + " at " + b.address
	}
	b.limits = b.readLimits(transport.Context(), cluster.Brokers.NodeIDs())
	if limit, known := b.limits[maxMessage]; known {
		return b.Fits(limit-batchFraming, maxMessage+", less a batch's framing,")
	}
	return transport.Context().Err() // which may be why no limit is known
}

// readLimits finds none for a user who may not describe the cluster. The broker then
// refuses what is over them when it comes.
func (b *broker) readLimits(ctx context.Context, nodes []int32) map[string]int64 {
	limits := map[string]int64{}
	described, _ := b.admin.DescribeBrokerConfigs(ctx, nodes[:min(1, len(nodes))]...)
	for _, node := range described {
		for _, setting := range node.Configs {
			if value, err := strconv.ParseInt(setting.MaybeValue(), 10, 64); err == nil {
				limits[setting.Key] = value
			}
		}
	}
	return limits
}

func (b *broker) Close(ctx context.Context) error {
	if b.embedded != nil {
		defer b.embedded.Close()
	}
	if b.admin == nil {
		return nil
	}
	defer b.admin.Close()
	return b.removeTopics(ctx)
}
