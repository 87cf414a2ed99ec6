package brokertest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

// Kafka starts one node of the real server and returns its URL. Lines are NAME=VALUE
// settings. That takes seconds of processor time, so tests should share one. A test that
// needs nothing special gets the URL in PRESSURELAB_KAFKA instead, if there is one.
func Kafka(t testing.TB, c Config) string {
	t.Helper()
	if url := os.Getenv("PRESSURELAB_KAFKA"); url != "" && c.User == "" && !c.TLS && !c.ClientCert && c.Lines == nil {
		return url
	}
	return kafka(t, c, 1)[0]
}

// KafkaCluster starts three nodes, and returns their URLs in the order of their IDs, from
// 0. A topic has three replicas by default, of which a write needs two.
func KafkaCluster(t testing.TB, c Config) []string {
	t.Helper()
	c.Lines = append([]string{"default.replication.factor=3", "min.insync.replicas=2"}, c.Lines...)
	return kafka(t, c, 3)
}

// KafkaClassPath is the jars of the server and of its client for Java.
func KafkaClassPath(t testing.TB) string {
	t.Helper()
	program(t, "java", "default-jdk-headless")
	cache, _ := os.UserCacheDir() // without one, there are no jars either
	jars := filepath.Join(cache, "pressurelab", "kafka")
	if _, err := os.Stat(jars); err != nil {
		missing(t, "this test needs Kafka: run .ci/install")
	}
	return filepath.Join(jars, "*")
}

// kafkaSettings let a test use short sessions, and spare it waits and memory.
var kafkaSettings = []string{
	"process.roles=broker,controller",
	"controller.listener.names=CONTROLLER",
	"inter.broker.listener.name=PEER",
	"group.initial.rebalance.delay.ms=0",
	"group.min.session.timeout.ms=300",
	"offsets.topic.num.partitions=1",
	"log.cleaner.dedupe.buffer.size=2097152",
	"log.index.size.max.bytes=65536",
}

func kafka(t testing.TB, c Config, count int) (urls []string) {
	t.Helper()
	classPath, files := KafkaClassPath(t), c.certificates(t)
	scheme, security, formatting := c.forKafka(t, files)

	var voters, listeners []string
	nodes := make([]*supervised, count)
	for id := range nodes {
		nodes[id] = &supervised{port: freePort(t)}
		controller := freePort(t)
		voters = append(voters, fmt.Sprintf("%d@127.0.0.1:%d", id, controller))
		listeners = append(listeners, fmt.Sprintf("CLIENT://127.0.0.1:%d,PEER://127.0.0.1:%d,CONTROLLER://127.0.0.1:%d", nodes[id].port, freePort(t), controller))
	}

	// They start together, since none is ready without a majority.
	var starting errgroup.Group
	for id, node := range nodes {
		config := writeLines(t, slices.Concat(kafkaSettings, security, []string{
			fmt.Sprint("node.id=", id),
			fmt.Sprint("offsets.topic.replication.factor=", count),
			"controller.quorum.voters=" + strings.Join(voters, ","),
			"listeners=" + listeners[id],
			"log.dirs=" + filepath.ToSlash(t.TempDir()),
		}, c.Lines))
		node.launch = func(int) (func(), error) {
			return launch(java(classPath, "kafka.Kafka", config), "Kafka Server started")
		}
		urls = append(urls, c.url(scheme, node.keep(t))+files.query)
		starting.Go(func() error {
			format := append([]string{"format", "--cluster-id", "pressurelab-brokertest", "--config", config}, formatting...)
			if out, err := java(classPath, "kafka.tools.StorageTool", format...).CombinedOutput(); err != nil {
				return fmt.Errorf("cannot format Kafka's folder: %w\n%s", err, out)
			}
			return node.start()
		})
	}
	require.NoError(t, starting.Wait())
	return urls
}

// forKafka secures the clients' listener alone. Users of SCRAM are added by formatting.
func (c Config) forKafka(t testing.TB, files tlsFiles) (scheme string, settings, formatting []string) {
	scheme, protocol := "kafka", "PLAINTEXT"
	if files.certFile != "" {
		scheme, protocol = "kafka+tls", "SSL"
		settings = append(settings, "ssl.keystore.type=PEM", "ssl.keystore.location="+filepath.ToSlash(writeFile(t, slices.Concat(files.key, files.cert))))
	}
	if c.ClientCert {
		settings = append(settings, "listener.name.client.ssl.client.auth=required", "ssl.truststore.type=PEM", "ssl.truststore.location="+filepath.ToSlash(files.clientCA))
	}
	if c.User != "" {
		const login = "listener.name.client.%s.sasl.jaas.config=org.apache.kafka.common.security.%s;"
		protocol = "SASL_" + protocol
		settings = append(settings, "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
			fmt.Sprintf(login, "plain", fmt.Sprintf("plain.PlainLoginModule required user_%s=%q", c.User, c.Password)))
		for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
			settings = append(settings, fmt.Sprintf(login, strings.ToLower(mechanism), "scram.ScramLoginModule required"))
			formatting = append(formatting, "--add-scram", fmt.Sprintf("%s=[name=%s,password=%s]", mechanism, c.User, c.Password))
		}
	}
	return scheme, append(settings, "listener.security.protocol.map=PEER:PLAINTEXT,CONTROLLER:PLAINTEXT,CLIENT:"+protocol), formatting
}

// java does without the optimising compiler and the parallel collector, which would
// take more of a small machine than a test's load does.
func java(classPath, class string, args ...string) *exec.Cmd {
	return exec.Command("java", append([]string{
		"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xms256m", "-Xmx512m", "-Djava.net.preferIPv4Stack=true",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
		"-cp", classPath, class,
	}, args...)...)
}
