package broker_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/broker"
	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func ExampleOpener() {
	_, err := broker.Opener("redis://:secret@localhost:6379")
	fmt.Println(err)

	_, err = broker.Opener("stomp://guest:secret@localhost")
	fmt.Printf("%.60v...\n", err)
	// Output:
	// <nil>
	// unknown bus "stomp://localhost": use nats or jetstream for a...
}

func TestABadAddressIsExplainedWithoutItsPassword(t *testing.T) {
	for spec, want := range map[string]string{
		"natz":                                   `unknown bus "natz"`,
		"localhost:4222":                         `unknown bus "localhost:4222"`,
		"nats://ann:hunter2/x@127.0.0.1":         "percent-encoded",
		"mqtt://ann:hunter2%@127.0.0.1":          "percent-encoded",
		"redis://:hunter2":                       "SCHEME://USER:PASSWORD@HOST:PORT",
		"redis://127.0.0.1?password=hunter2":     "unexpected option: password",
		"mqtt://ann:hunter2@127.0.0.1?qos=2":     "bus_options: {qos: 2}",
		"mqtt://ann:hunter2@127.0.0.1,mqtt://b/": "give one URL",
		"mqtt://ann:hunter2@127.0.0.1?tls_ca=ca": "need an address for TLS",
		"mqtts://:hunter2@127.0.0.1?tls_key=key": "tls_key needs tls_cert",
		"rediss://:hunter2@127.0.0.1?tls_crt=me": `no option "tls_crt"`,
		"rediss://127.0.0.1?tls_ca=broker.go":    "broker.go holds no certificate",
		"tls://hunter2@127.0.0.1?tls_cert=gone":  "open gone",
		"nats://hunter2@127.0.0.1?creds=gone":    "creds: ",
		"nats://hunter2@127.0.0.1?nkey=gone":     "nkey: ",

		"jetstream://hunter2@127.0.0.1?replicas=0":        "a number from 1",
		"amqp://ann:hunter2@127.0.0.1?queue_type=stream":  "classic or quorum",
		"amqp://127.0.0.1?password=hunter2":               "the options are",
		"kafka://ann:hunter2@127.0.0.1?sasl=gssapi":       "scram-sha-256",
		"kafka://127.0.0.1?password=hunter2":              "the options are",
		"redis+streams://:hunter2@127.0.0.1?tls_ca=a.pem": "need an address for TLS",
	} {
		_, err := tryOpen(t, spec, bus.Setup{})
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAQoSThatDoesNotExistIsRefused(t *testing.T) {
	_, err := tryOpen(t, brokertest.Mosquitto(t, plain), bus.Setup{Options: scenario.BusOptions{QoS: new(3)}})
	assert.EqualError(t, err, "bus_options: qos is 0, 1 or 2, not 3")
}

func TestTLSAndCredentialsComeFromTheURLAndAreNeverShown(t *testing.T) {
	onEachBroker(t, func(t *testing.T, start start) {
		url := start(t, brokertest.Config{TLS: true, User: "ann", Password: "hunter2,/@#?%"})
		b := open(t, url, defaults)
		w := subscribe(t, b, defaults)
		publish(t, b, 1, 1, 100)
		w.awaitEvent(t, 1)
		assert.Contains(t, fmt.Sprint(b), host(t, url))
		assert.NotContains(t, fmt.Sprint(b), "hunter")

		_, err := tryOpen(t, strings.Replace(url, "hunter2", "hunter3", 1), bus.Setup{})
		require.ErrorContains(t, err, host(t, url))
		assert.Regexp(t, `(?i)authoriz|password`, err.Error())
		assert.NotContains(t, err.Error(), "hunter")

		_, err = tryOpen(t, strings.Replace(url, "127.0.0.1", "localhost", 1), bus.Setup{})
		assert.ErrorContains(t, err, "certificate", "it is for another name")
	})
}

func TestAClientCertificateComesFromTheFilesThatTheURLNames(t *testing.T) {
	onEachBroker(t, func(t *testing.T, start start) {
		url := start(t, brokertest.Config{ClientCert: true})
		b := open(t, url, defaults)
		subscribe(t, b, defaults).awaitDelivery(t, b, 1)
		assert.NotContains(t, fmt.Sprint(b), "tls_")

		withoutCertificate, _, _ := strings.Cut(url, "&tls_cert")
		_, err := tryOpen(t, withoutCertificate, bus.Setup{})
		assert.ErrorContains(t, err, host(t, url))

		_, err = tryOpen(t, regexp.MustCompile(`tls_ca=[^&]*&`).ReplaceAllString(url, ""), bus.Setup{})
		assert.ErrorContains(t, err, "unknown authority")
	})
}

func TestNATSLogsInWithAFile(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) string{"creds": brokertest.NATSWithCreds, "nkey": brokertest.NATSWithNKey} {
		t.Run(name, func(t *testing.T) {
			url := start(t)
			b := open(t, url, defaults)
			subscribe(t, b, defaults).awaitDelivery(t, b, 1)

			server, _, _ := strings.Cut(url, "?")
			assert.Equal(t, "NATS at "+server, fmt.Sprint(b))
			_, err := tryOpen(t, server, bus.Setup{})
			assert.ErrorContains(t, err, "Authorization Violation")
		})
	}
}

func TestTheShorterFormsOfCredentialsWork(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		start        start
		config, user string
	}{
		"a NATS token":           {brokertest.NATS, "authorization {token: hunter2}", "hunter2@"},
		"a Redis password alone": {brokertest.Redis, "requirepass hunter2", ":hunter2@"},
	} {
		t.Run(name, func(t *testing.T) {
			url := c.start(t, brokertest.Config{Lines: []string{c.config}})
			_, err := tryOpen(t, url, bus.Setup{})
			require.Error(t, err)
			b := open(t, strings.Replace(url, "://", "://"+c.user, 1), defaults)
			assert.True(t, strings.HasSuffix(fmt.Sprint(b), " at "+url), "%v", b)
		})
	}
}

func TestASubscriptionThatTheServerForbidsIsAnError(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		start        start
		config, want string
	}{
		"NATS":  {brokertest.NATS, `authorization {users: [{user: ann, permissions: {subscribe: {deny: ">"}}}]}, no_auth_user: ann`, "Permissions Violation"},
		"Redis": {brokertest.Redis, "user default on nopass resetchannels +@all", "NOPERM"},
	} {
		t.Run(name, func(t *testing.T) {
			b := open(t, c.start(t, brokertest.Config{Lines: []string{c.config}}), defaults)
			assert.ErrorContains(t, b.Subscribe(t.Context(), new(witness).subscriber(defaults)), c.want)
		})
	}
}

func TestNATSTriesEachServerOfAList(t *testing.T) {
	t.Parallel()
	url := brokertest.NATS(t, plain)
	gone := brokertest.NewProxy(t, url)
	gone.Sever()
	b := open(t, gone.URL+", "+url, defaults)
	w := subscribe(t, b, defaults)
	publish(t, b, 1, 1, 0)
	w.awaitEvent(t, 1)
}

func TestAnUnreachableBrokerIsAnErrorThatNamesIt(t *testing.T) {
	onEachBroker(t, func(t *testing.T, start start) {
		proxy := brokertest.NewProxy(t, start(t, brokertest.Config{User: "ann", Password: "hunter2"}))
		proxy.Sever()
		_, err := tryOpen(t, proxy.URL, bus.Setup{})
		require.ErrorContains(t, err, host(t, proxy.URL))
		assert.NotContains(t, err.Error(), "hunter2")
	})
}

func TestConnectingEndsWithItsContext(t *testing.T) {
	onEachBroker(t, func(t *testing.T, start start) {
		proxy := brokertest.NewProxy(t, start(t, plain))
		proxy.Freeze()
		opener, err := broker.Opener(proxy.URL)
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		_, err = opener(ctx, bus.Setup{})
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
}
