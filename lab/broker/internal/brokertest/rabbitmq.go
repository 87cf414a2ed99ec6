package brokertest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// RabbitMQ starts a node, with a port mapper of its own, and returns its URL. That
// takes seconds of processor time, so tests should share one.
func RabbitMQ(t testing.TB, c Config) string {
	t.Helper()
	server, erlang := rabbitPrograms(t)
	scheme, listen, lines := "amqp", "listeners.tcp.1 = 127.0.0.1:%d", c.Lines
	files := c.certificates(t)
	if files.cert != "" {
		scheme, listen = "amqps", "listeners.ssl.1 = 127.0.0.1:%d"
		lines = append(lines, "listeners.tcp = none", "ssl_options.certfile = "+files.cert, "ssl_options.keyfile = "+files.key)
	}
	if c.ClientCert {
		lines = append(lines, "ssl_options.cacertfile = "+files.clientCA, "ssl_options.verify = verify_peer", "ssl_options.fail_if_no_peer_cert = true")
	}

	dir := t.TempDir()
	env := append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "RABBITMQ_") }),
		"HOME="+dir, "PATH="+erlang+string(os.PathListSeparator)+os.Getenv("PATH"),
		"ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT="+portMapper(t, filepath.Join(erlang, "epmd")),
		"ERL_AFLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		// Without -sname it listens on every interface while it boots. The rest stops idle schedulers from spinning.
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-sname lab@localhost +sbwt none +sbwtdcpu none +sbwtdio none",
		"RABBITMQ_NODENAME=lab@localhost", "RABBITMQ_LOGS=-", "RABBITMQ_LOG_BASE="+dir, "RABBITMQ_MNESIA_BASE="+dir,
		"RABBITMQ_CONF_ENV_FILE="+filepath.Join(dir, "none"), "RABBITMQ_ADVANCED_CONFIG_FILE="+filepath.Join(dir, "none.config"),
		"RABBITMQ_CONFIG_FILE="+filepath.Join(dir, "rabbitmq.conf"), "RABBITMQ_ENABLED_PLUGINS_FILE="+filepath.Join(dir, "plugins"),
		"RUNNING_UNDER_SYSTEMD=true", // the script then becomes the server, so that a kill reaches it
	)
	if c.User != "" {
		env = append(env, "RABBITMQ_DEFAULT_USER="+c.User, "RABBITMQ_DEFAULT_PASS="+c.Password)
	}
	return c.url(scheme, serve(t, "Server startup complete", func(port int) *exec.Cmd {
		config := strings.Join(append([]string{fmt.Sprintf(listen, port)}, lines...), "\n") + "\n"
		require.NoError(t, os.WriteFile(filepath.Join(dir, "rabbitmq.conf"), []byte(config), 0o600))
		cmd := exec.Command(server)
		cmd.Dir, cmd.Env = dir, append(env, fmt.Sprint("RABBITMQ_DIST_PORT=", freePort(t)))
		return cmd
	})) + files.query
}

// rabbitPrograms prefers a server on the PATH, such as conda-forge's, but not Debian's
// in /usr/sbin, which changes user. erlang is the folder of erl and epmd.
func rabbitPrograms(t testing.TB) (server, erlang string) {
	t.Helper()
	const debian = "/usr/lib/rabbitmq/bin/rabbitmq-server"
	if path, err := exec.LookPath("rabbitmq-server"); err == nil && filepath.Base(filepath.Dir(path)) != "sbin" {
		return path, filepath.Dir(program(t, "epmd", "erlang-base"))
	}
	cache, _ := os.UserCacheDir() // without one, there is only the system's
	for _, root := range []string{"", filepath.Join(cache, "pressurelab", "rabbitmq")} {
		if _, err := os.Stat(root + debian); err == nil {
			return root + debian, root + "/usr/lib/erlang/bin"
		}
	}
	missing(t, "this test needs RabbitMQ: run .ci/install, or put conda-forge's rabbitmq-server on the PATH")
	return "", ""
}

// portMapper runs Erlang's epmd until the test ends, and returns its port.
func portMapper(t testing.TB, epmd string) string {
	t.Helper()
	address := serve(t, "entering the main select", func(port int) *exec.Cmd {
		return exec.Command(epmd, "-d", "-d", "-address", "127.0.0.1", "-port", fmt.Sprint(port))
	})
	_, port, _ := net.SplitHostPort(address)
	return port
}
