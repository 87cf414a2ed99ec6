//go:build pressure && unix

package consumertest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
	"github.com/pressurelab/pressurelab/lab/program"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/trials"
)

const folder = "../../../examples/consumers"

type example struct {
	server  func(testing.TB, brokertest.Config) string
	command func(*testing.T) []string

	fails   []trials.Name // without its cure
	mayFail []trials.Name // by the same fault, if the moment is right
	inCI    report.Witness
}

func TestEachExampleFailsItsTrialsAndItsCurePassesAll(t *testing.T) {
	embedded := func(testing.TB, brokertest.Config) string { return "jetstream" }
	kafka := sync.OnceValue(func() string { return brokertest.Kafka(t, brokertest.Config{}) })
	sharedKafka := func(testing.TB, brokertest.Config) string { return kafka() }
	kill, deploy, outage := trials.Kill, trials.Deploy, trials.Outage
	for name, e := range map[string]example{
		"ackfirst":  {embedded, built("ackfirst"), []trials.Name{kill, outage}, nil, report.Lines},
		"jetstream": {brokertest.JetStream, built("jetstream"), []trials.Name{trials.Backlog}, nil, report.Downstream},
		"redis":     {brokertest.RedisStreams, built("redis"), []trials.Name{kill, outage}, []trials.Name{trials.Disconnect, trials.Freeze}, report.Downstream},
		"rabbitmq_python": {
			brokertest.RabbitMQ, python("rabbitmq_python.py"), []trials.Name{kill, deploy}, []trials.Name{trials.Disconnect, trials.Freeze}, report.Downstream,
		},
		"kafka_python": {sharedKafka, python("kafka_python.py"), []trials.Name{kill}, nil, report.Lines},
		"KafkaPool":    {sharedKafka, java, []trials.Name{kill}, []trials.Name{deploy}, report.Downstream},
	} {
		t.Run(name, func(t *testing.T) {
			command := e.command(t)
			bus := e.server(t, brokertest.Config{})
			t.Parallel()
			for _, witness := range []report.Witness{report.Lines, report.Downstream} {
				if witness == e.inCI || !testing.Short() {
					t.Run(string(witness), func(t *testing.T) { e.test(t, program.Program{Bus: bus, Command: command}, witness) })
				}
			}
		})
	}
}

// test checks the consumer and its cure side by side, since both mostly wait.
func (e example) test(t *testing.T, faulty program.Program, witness report.Witness) {
	if witness == report.Lines {
		faulty.Done = "charged order"
	}
	cured := faulty
	cured.Command = append(slices.Clip(faulty.Command), "--cure")
	var checking sync.WaitGroup
	checking.Go(func() { expect(t, faulty, e.fails, e.mayFail) })
	checking.Go(func() { expect(t, cured, nil, nil) })
	checking.Wait()
}

func expect(t *testing.T, p program.Program, fails, mayFail []trials.Name) {
	result, err := program.Check{Program: p}.Run(t.Context())
	if !assert.NoError(t, err) {
		return
	}
	var text strings.Builder
	assert.NoError(t, result.WriteText(&text))
	t.Log(text.String())
	for _, trial := range result.Trials {
		want := report.Pass
		switch {
		case p.Done != "" && trial.Name.NeedsStandIn():
			want = trials.NotRun
		case slices.Contains(fails, trial.Name), slices.Contains(mayFail, trial.Name) && trial.Verdict == report.Fail:
			want = report.Fail
		}
		if trial.Verdict != want {
			t.Errorf("%s of %s: %s, and should be %s", trial.Name, result.Command, trial.Verdict, want)
		}
	}
}

func built(name string) func(*testing.T) []string {
	return func(t *testing.T) []string {
		path := filepath.Join(t.TempDir(), name)
		compile(t, "go", "build", "-o", path, folder+"/"+name)
		return []string{path}
	}
}

func python(file string) func(*testing.T) []string {
	return func(t *testing.T) []string {
		cache, _ := os.UserCacheDir() // without one, there is no interpreter in it either
		interpreter := filepath.Join(cache, "pressurelab", "python", "bin", "python")
		if _, err := os.Stat(interpreter); err != nil && os.Getenv("CI") == "" {
			t.Skip("this test needs Python with the examples' clients: run .ci/install")
		}
		return []string{interpreter, "-B", filepath.Join(folder, file)}
	}
}

func java(t *testing.T) []string {
	jars, classes := brokertest.KafkaClassPath(t), t.TempDir()
	compile(t, "javac", "-proc:none", "-cp", jars, "-d", classes, filepath.Join(folder, "KafkaPool.java"))
	// Two dozen of these start together on a small machine.
	return []string{"java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx64m", "-cp", classes + ":" + jars, "KafkaPool"}
}

func compile(t *testing.T, compiler string, args ...string) {
	output, err := exec.CommandContext(t.Context(), compiler, args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
}
