package brokertest

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
)

// JetStream starts a NATS server that has JetStream on, and returns its URL. It is a
// copy of the test's own program, so that [Kill] gives it no chance to clear up.
func JetStream(t testing.TB, c Config) string {
	t.Helper()
	c.Lines = append(c.Lines, fmt.Sprintf("jetstream {store_dir: %q}", t.TempDir()))
	config, secure, query := c.forNATS(t)
	self, err := os.Executable()
	require.NoError(t, err)
	scheme := "jetstream"
	if secure {
		scheme += "+tls"
	}
	return c.url(scheme, serve(t, natsReady, func(port int) *exec.Cmd {
		cmd := exec.Command(self)
		cmd.Env = append(os.Environ(), fmt.Sprintf("%s=%d %s", natsVariable, port, config))
		_, err := cmd.StdinPipe() // it closes if this process dies
		require.NoError(t, err)
		return cmd
	})) + query
}

const natsVariable, natsReady = "BROKERTEST_NATS", "the server is ready"

func init() {
	text, config, isServer := strings.Cut(os.Getenv(natsVariable), " ")
	if !isServer {
		return
	}
	port, _ := strconv.Atoi(text)
	if _, err := launchNATS(config, port); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	fmt.Println(natsReady)
	_, _ = os.Stdin.Read(make([]byte, 1))
	os.Exit(0)
}

// RedisStreams starts redis-server and returns the URL of its streams.
func RedisStreams(t testing.TB, c Config) string {
	t.Helper()
	return strings.Replace(Redis(t, c), "://", "+streams://", 1)
}

// KafkaImitation starts kfake and returns its URL. Lines are its NAME=VALUE settings.
func KafkaImitation(t testing.TB, c Config) string {
	t.Helper()
	settings := map[string]string{"group.min.session.timeout.ms": "300"}
	for _, line := range c.Lines {
		name, value, _ := strings.Cut(line, "=")
		settings[name] = value
	}
	scheme, options := "kafka", []kfake.Opt{kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(300 * time.Millisecond), kfake.BrokerConfigs(settings)}
	files := c.certificates(t)
	if files.certFile != "" {
		scheme, options = "kafka+tls", append(options, kfake.TLS(files.serverConfig(t)))
	}
	if c.User != "" {
		options = append(options, kfake.EnableSASL())
		for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
			options = append(options, kfake.Superuser(mechanism, c.User, c.Password))
		}
	}
	cluster, err := kfake.NewCluster(options...)
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	return c.url(scheme, cluster.ListenAddrs()[0]) + files.query
}

func (f tlsFiles) serverConfig(t testing.TB) *tls.Config {
	pair, err := tls.X509KeyPair(f.cert, f.key)
	require.NoError(t, err)
	config := &tls.Config{Certificates: []tls.Certificate{pair}}
	if f.clientCA != "" {
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
		config.ClientCAs.AppendCertsFromPEM(f.authority)
	}
	return config
}
