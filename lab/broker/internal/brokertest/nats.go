package brokertest

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/require"
)

// NATS starts a server in this process and returns its URL.
func NATS(t testing.TB, c Config) string {
	t.Helper()
	_, url := startNATS(t, c)
	return url
}

func startNATS(t testing.TB, c Config) (first *server.Server, url string) {
	t.Helper()
	config, secure, query := c.forNATS(t)
	scheme := "nats"
	if secure {
		scheme = "tls"
	}
	host := supervise(t, func(port int) (kill func(), err error) {
		s, err := launchNATS(config, port)
		if err != nil {
			return nil, err
		}
		first = cmp.Or(first, s)
		return s.Shutdown, nil
	})
	return first, c.url(scheme, host) + query
}

// forNATS writes a server's configuration file.
func (c Config) forNATS(t testing.TB) (config string, secure bool, query string) {
	lines, files := []string{"host: 127.0.0.1"}, c.certificates(t)
	if files.certFile != "" {
		lines = append(lines, fmt.Sprintf("tls {cert_file: %q, key_file: %q, ca_file: %q, verify: %t}", files.certFile, files.keyFile, files.clientCA, c.ClientCert))
	}
	if c.User != "" {
		lines = append(lines, fmt.Sprintf("authorization {user: %q, password: %q}", c.User, c.Password))
	}
	return writeLines(t, append(lines, c.Lines...)), files.certFile != "", files.query
}

func launchNATS(config string, port int) (*server.Server, error) {
	options, err := server.ProcessConfigFile(config)
	if err != nil {
		return nil, err
	}
	options.NoSigs, options.Port = true, port
	s, err := server.NewServer(options)
	if err != nil {
		return nil, err
	}
	s.Start()
	if s.Addr() == nil || !s.ReadyForConnections(startLimit) {
		s.Shutdown()
		return nil, errors.New("the NATS server did not start")
	}
	return s, nil
}

// NATSCluster starts two nodes with a delay between them, and returns their URLs.
func NATSCluster(t testing.TB, delay time.Duration) (near, far string) {
	t.Helper()
	const cluster = `cluster {name: test, listen: "127.0.0.1:-1", pool_size: -1, routes: [%s]}`
	a, near := startNATS(t, Config{Lines: []string{fmt.Sprintf(cluster, "")}})
	route := NewProxy(t, "nats://"+a.ClusterAddr().String())
	route.Delay(delay)
	b, far := startNATS(t, Config{Lines: []string{fmt.Sprintf(cluster, fmt.Sprintf("%q", route.URL))}})
	require.Eventually(t, func() bool { return a.NumRoutes() > 0 && b.NumRoutes() > 0 }, startLimit, time.Millisecond)
	return near, far
}

// NATSWithCreds starts a server that takes only a credentials file, which the URL names.
func NATSWithCreds(t testing.TB) string {
	t.Helper()
	operator, operatorID := keyPair(t, nkeys.PrefixByteOperator)
	account, accountID := keyPair(t, nkeys.PrefixByteAccount)
	user, userID := keyPair(t, nkeys.PrefixByteUser)
	sign := func(claims jwt.Claims, by nkeys.KeyPair) string {
		token, err := claims.Encode(by)
		require.NoError(t, err)
		return token
	}
	seed, err := user.Seed()
	require.NoError(t, err)
	creds, err := jwt.FormatUserConfig(sign(jwt.NewUserClaims(userID), account), seed)
	require.NoError(t, err)
	return NATS(t, Config{Lines: []string{
		"operator: " + sign(jwt.NewOperatorClaims(operatorID), operator),
		"resolver: MEMORY",
		fmt.Sprintf("resolver_preload: {%s: %q}", accountID, sign(jwt.NewAccountClaims(accountID), operator)),
	}}) + "?creds=" + url.QueryEscape(writeFile(t, creds))
}

// NATSWithNKey starts a server that takes only one key, whose file the URL names.
func NATSWithNKey(t testing.TB) string {
	t.Helper()
	user, id := keyPair(t, nkeys.PrefixByteUser)
	seed, err := user.Seed()
	require.NoError(t, err)
	return NATS(t, Config{Lines: []string{fmt.Sprintf("authorization {users: [{nkey: %s}]}", id)}}) + "?nkey=" + url.QueryEscape(writeFile(t, seed))
}

func keyPair(t testing.TB, role nkeys.PrefixByte) (pair nkeys.KeyPair, public string) {
	pair, err := nkeys.CreatePair(role)
	require.NoError(t, err)
	public, err = pair.PublicKey()
	require.NoError(t, err)
	return pair, public
}
