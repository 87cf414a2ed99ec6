//go:build unix

package program_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/broker/natsserver"
	"github.com/pressurelab/pressurelab/lab/program"
	"github.com/pressurelab/pressurelab/lab/program/programtest"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/trials"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func jetStream(t *testing.T) string {
	server, err := natsserver.Start(natsserver.Options{StoreDir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	return server.URL()
}

func TestCheck(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T){
		"a sound consumer passes, and by lines the stand-in's trials are not run": func(t *testing.T) {
			result := programtest.Check(t, program.Check{Program: consumer("work print ack"), Only: []trials.Name{trials.Disconnect, trials.Poison}})
			assert.Equal(t, report.Pass, result.Verdict)
			assert.Equal(t, trials.NotRun, result.Trials[1].Verdict)
			assert.Contains(t, result.Caveat(), "trusts")
			assert.Less(t, result.Member.Capacity, 60.0, "each event takes 20 ms")
			assert.Positive(t, result.Member.StartUp)
		},
		"a fault that cannot reach the program leaves its trial inconclusive": func(t *testing.T) {
			url, p := jetStream(t), consumer("work print ack")
			p.Bus, p.Command = strings.Replace(url, "nats", "jetstream", 1), append([]string{"env", "PRESSURE_URL=" + url}, p.Command...)
			result, err := program.Check{Program: p, Only: []trials.Name{trials.Disconnect}}.Run(t.Context())
			require.NoError(t, err)
			assert.Equal(t, report.Inconclusive, result.Verdict)
			assert.Contains(t, result.Trials[0].Cause, "no connection that the lab could cut")
		},
		"fixed names serve one run after another, with a body of several lines": func(t *testing.T) {
			c := program.Check{Program: consumer("work print ack"), Only: []trials.Name{trials.Disconnect}, Body: filepath.Join(t.TempDir(), "order.json")}
			c.Bus, c.Topic, c.Group = strings.Replace(jetStream(t), "nats", "jetstream", 1), "orders.new", "billing"
			c.Command = append(c.Command, "own-stream")
			require.NoError(t, os.WriteFile(c.Body, []byte("\ufeff{\r\n  \"id\": \"{{id}}\"\r\n}\r\n"), 0o600))
			result, err := c.Run(t.Context())
			require.NoError(t, err)
			assert.Equal(t, report.Pass, result.Verdict, result.Trials[0].Explain())
		},
		"an interrupted trial is inconclusive": func(t *testing.T) {
			ctx, interrupt := context.WithCancel(t.Context())
			c := program.Check{Program: consumer("ack work print"), Only: []trials.Name{trials.Backlog}}
			c.Progress = func(line string) {
				if strings.Contains(line, "running") {
					time.AfterFunc(time.Second, interrupt)
				}
			}
			result, err := c.Run(ctx)
			require.NoError(t, err)
			assert.Equal(t, report.Inconclusive, result.Verdict)
			assert.Zero(t, result.Trials[0].Lost, "the event in hand is not the program's loss")
		},
		"every trial is a scenario that can be saved and read again": func(t *testing.T) {
			plans, err := program.Check{Program: consumer("call ack"), Service: 20 * time.Millisecond}.Scenarios(t.Context())
			require.NoError(t, err)
			require.Len(t, plans, len(trials.Names))
			for _, plan := range plans {
				text, err := plan.YAML()
				require.NoError(t, err)
				read, err := scenario.Parse(plan.Name, text)
				require.NoError(t, err)
				_, err = read.Resolve()
				assert.NoError(t, err)
			}
		},
	})
}
