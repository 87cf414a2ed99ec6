package brokertest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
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
	if files.certFile != "" {
		scheme, listen = "amqps", "listeners.ssl.1 = 127.0.0.1:%d"
		lines = append(lines, "listeners.tcp = none", "ssl_options.certfile = "+files.certFile, "ssl_options.keyfile = "+files.keyFile)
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
	url := c.url(scheme, serve(t, "Server startup complete", func(port int) *exec.Cmd {
		config := strings.Join(append([]string{fmt.Sprintf(listen, port)}, lines...), "\n") + "\n"
		require.NoError(t, os.WriteFile(filepath.Join(dir, "rabbitmq.conf"), []byte(config), 0o600))
		cmd := exec.Command(server)
		cmd.Dir, cmd.Env = dir, append(env, fmt.Sprint("RABBITMQ_DIST_PORT=", freePort(t)))
		return cmd
	})) + files.query
	rabbitEnvs.Store(url, env)
	return url
}

// rabbitEnvs holds the environment of each node, by its URL.
var rabbitEnvs sync.Map

// RabbitMemoryAlarm sets off a node's memory alarm by lowering its limit, until lift is
// called or the test ends.
func RabbitMemoryAlarm(t testing.TB, url string) (lift func()) {
	t.Helper()
	_, erlang := rabbitPrograms(t)
	env, _ := rabbitEnvs.Load(url)
	setLimit := func(share string) { // as rabbitmqctl does, which takes far longer to start
		cmd := exec.Command(filepath.Join(erlang, "erl"), "-sname", "test@localhost", "-noshell", "-eval",
			"ok = rpc:call(lab@localhost, vm_memory_monitor, set_vm_memory_high_watermark, ["+share+"]), rpc:call(lab@localhost, rabbit_alarm, get_alarms, []), halt().")
		cmd.Dir, cmd.Env = os.TempDir(), append([]string{"ERL_CRASH_DUMP_SECONDS=0"}, env.([]string)...)
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	setLimit("0.000001")
	lift = sync.OnceFunc(func() { setLimit("0.4") })
	t.Cleanup(lift)
	return lift
}

// RabbitPermissions are a user's patterns for configure, write and read.
type RabbitPermissions map[string]string

// RabbitUsers returns a line of configuration that adds users to the guest.
func RabbitUsers(t testing.TB, password string, users map[string]RabbitPermissions) string {
	definitions := map[string][]map[string]string{"vhosts": {{"name": "/"}}}
	add := func(user, password string, permissions RabbitPermissions) {
		grant := map[string]string{"user": user, "vhost": "/"}
		maps.Copy(grant, permissions)
		definitions["users"] = append(definitions["users"], map[string]string{"name": user, "password": password, "tags": ""})
		definitions["permissions"] = append(definitions["permissions"], grant)
	}
	add("guest", "guest", RabbitPermissions{"configure": ".*", "write": ".*", "read": ".*"})
	for user, permissions := range users {
		add(user, password, permissions)
	}
	text, err := json.Marshal(definitions)
	require.NoError(t, err)
	return "load_definitions = " + writeFile(t, text)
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
