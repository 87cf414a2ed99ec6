// Package brokertest starts brokers for tests, each on a free loopback port
// and with a configuration of its own.
package brokertest

import (
	"bufio"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// startLimit is long enough for RabbitMQ on a busy machine.
	startLimit = 2 * time.Minute

	// childrenLimit is how long a killed server's helpers may keep its output open.
	childrenLimit = 2 * time.Second
)

// Config is how a server differs from its defaults.
type Config struct {
	User, Password string   // required of every client, if set
	TLS            bool     // with a certificate for 127.0.0.1 that this process trusts
	ClientCert     bool     // with TLS, and required of every client: the URL names its files
	Lines          []string // more of the server's own configuration
}

// Redis starts redis-server and returns its URL.
func Redis(t testing.TB, c Config) string {
	t.Helper()
	lines := []string{"bind 127.0.0.1", `save ""`, fmt.Sprintf("dir %q", t.TempDir())}
	scheme, listen := "redis", "port %d"
	files := c.certificates(t)
	if files.certFile != "" {
		scheme, listen = "rediss", "tls-port %d"
		lines = append(lines, "port 0", "tls-auth-clients no", fmt.Sprintf("tls-cert-file %q", files.certFile), fmt.Sprintf("tls-key-file %q", files.keyFile))
	}
	if c.ClientCert {
		lines = append(lines, "tls-auth-clients yes", fmt.Sprintf("tls-ca-cert-file %q", files.clientCA))
	}
	if c.User != "" {
		lines = append(lines, "user default off", fmt.Sprintf("user %s on >%s ~* &* +@all", c.User, c.Password))
	}
	return c.url(scheme, serve(t, "Ready to accept connections", func(port int) *exec.Cmd {
		config := writeLines(t, append([]string{fmt.Sprintf(listen, port)}, append(lines, c.Lines...)...))
		return exec.Command(program(t, "redis-server", "redis-server"), config)
	})) + files.query
}

// Mosquitto starts mosquitto and returns its URL.
func Mosquitto(t testing.TB, c Config) string {
	t.Helper()
	me, err := user.Current()
	require.NoError(t, err)
	// Started by root, it would become a user who cannot read the test's files.
	lines := []string{"user " + me.Username, "set_tcp_nodelay true", fmt.Sprint("allow_anonymous ", c.User == "")}
	scheme := "mqtt"
	files := c.certificates(t)
	if files.certFile != "" {
		scheme, lines = "mqtts", append(lines, "certfile "+files.certFile, "keyfile "+files.keyFile)
	}
	if c.ClientCert {
		lines = append(lines, "require_certificate true", "cafile "+files.clientCA)
	}
	if c.User != "" {
		passwords := filepath.Join(t.TempDir(), "passwords")
		out, err := exec.Command(program(t, "mosquitto_passwd", "mosquitto"), "-c", "-b", passwords, c.User, c.Password).CombinedOutput()
		require.NoError(t, err, "%s", out)
		lines = append(lines, "password_file "+passwords)
	}
	return c.url(scheme, serve(t, " running", func(port int) *exec.Cmd {
		config := writeLines(t, append([]string{fmt.Sprintf("listener %d 127.0.0.1", port)}, append(lines, c.Lines...)...))
		return exec.Command(program(t, "mosquitto", "mosquitto"), "-c", config)
	})) + files.query
}

func (c Config) url(scheme, host string) string {
	u := url.URL{Scheme: scheme, Host: host}
	if c.User != "" {
		u.User = url.UserPassword(c.User, c.Password)
	}
	return strings.ReplaceAll(u.String(), ",", "%2C") // to NATS a comma ends a URL
}

// program finds an executable.
func program(t testing.TB, name, debianPackage string) string {
	t.Helper()
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	missing(t, fmt.Sprintf("this test needs %s: apt-get install %s", name, debianPackage))
	return ""
}

// missing skips a test. In CI it fails it.
func missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(what)
	}
	t.Skip(what)
}

// serve runs a program until the test ends, and returns its address once it has
// printed ready.
func serve(t testing.TB, ready string, command func(port int) *exec.Cmd) string {
	t.Helper()
	return supervise(t, func(port int) (kill func(), err error) { return launch(command(port), ready) })
}

func launch(cmd *exec.Cmd, ready string) (kill func(), err error) {
	output, w := io.Pipe()
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = w, w, childrenLimit
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	var running sync.WaitGroup
	running.Go(func() { w.CloseWithError(cmd.Wait()) })
	kill = func() {
		_ = cmd.Process.Kill()
		running.Wait()
	}
	defer time.AfterFunc(startLimit, kill).Stop()
	var log strings.Builder
	for lines := bufio.NewReader(output); err == nil; {
		var line string
		if line, err = lines.ReadString('\n'); strings.Contains(line, ready) {
			running.Go(func() { _, _ = lines.WriteTo(io.Discard) })
			return kill, nil
		}
		log.WriteString(line)
	}
	return nil, fmt.Errorf("the server did not start (%v):\n%s", err, &log)
}

func writeLines(t testing.TB, lines []string) string {
	return writeFile(t, []byte(strings.Join(lines, "\n")+"\n"))
}

func writeFile(t testing.TB, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}
