//go:build pressure && unix

package worker

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
	"github.com/pressurelab/pressurelab/lab/broker/natsbus"
	"github.com/pressurelab/pressurelab/lab/report"
)

// cpuSoFar covers this process and the children that it has reaped.
func cpuSoFar(t *testing.T) (used time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		require.NoError(t, syscall.Getrusage(who, &usage))
		used += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return used
}

// This prints the costs in docs/performance.md. It asserts safety, and no speed.
func TestWhatCrossingABrokerAndAProcessCosts(t *testing.T) {
	routes := []struct {
		name    string
		options []lab.Option
	}{
		{"in process", nil},
		{"NATS", []lab.Option{lab.WithBusOpener(natsbus.Embedded())}},
		{"NATS, two workers", []lab.Option{Place(Placement{Workers: 2, Command: workerCommand(t.TempDir())})}},
	}
	table := []string{
		"| payload | route | age p50 | age p99 | age max | clock uncertainty | CPU | sent | received | encoding | decoding |",
		"| --- | --- |" + strings.Repeat(" ---: |", 9),
	}
	length := "20s"
	if testing.Short() {
		length = "4s"
	}
	for _, payload := range []string{"100B", "10kB"} {
		for _, route := range routes {
			before := cpuSoFar(t)
			r := pass(t, parse(t, `
report: brief
payload: `+payload+`
subscribers: [{name: reader, count: 2}]
phases: [{name: steady, duration: `+length+`, rate: 2000}]`), route.options...)
			cells := append([]string{payload, route.name}, costs(t, r, cpuSoFar(t)-before)...)
			table = append(table, "| "+strings.Join(cells, " | ")+" |")
		}
	}
	fmt.Println(strings.Join(table, "\n"))
}

// costs gives the worse subscriber's ages, and the other figures over all processes.
func costs(t *testing.T, r *report.Report, cpu time.Duration) []string {
	ms := func(m report.Millis) string { return fmt.Sprintf("%.2f ms", m) }
	var age report.Dist
	for _, stats := range r.Total.Subscribers {
		require.Equal(t, r.Total.Planned, stats.Completed)
		age.P50, age.P99, age.Max = max(age.P50, stats.AgeEnd.P50), max(age.P99, stats.AgeEnd.P99), max(age.Max, stats.AgeEnd.Max)
	}
	uncertainty := "-"
	if len(r.Workers) > 0 {
		uncertainty = ms(max(r.Workers[0].ClockUncertainty, r.Workers[1].ClockUncertainty))
	}
	cells := []string{ms(age.P50), ms(age.P99), ms(age.Max), uncertainty, fmt.Sprintf("%.1f s", cpu.Seconds())}
	if w := r.Wire; w != nil {
		return append(cells, humanize.Bytes(uint64(w.SentBytes)), humanize.Bytes(uint64(w.ReceivedBytes)), ms(w.Encoding), ms(w.Decoding))
	}
	return append(cells, "-", "-", "-", "-")
}

func TestAWorkerThatFallsSilentIsGivenUpForDead(t *testing.T) {
	url := staffed(t, brokertest.Config{}, "east")
	proxy := brokertest.NewProxy(t, url)
	join(t, Config{URL: proxy.URL, Name: "west"})
	r := run(t.Context(), t, parse(t, endless), Place(Placement{Workers: 2, Bus: url}), underWay(proxy.Freeze))

	assert.False(t, r.Workers[0].Died)
	assert.True(t, r.Workers[1].Died)
	assert.Contains(t, r.Notes, `worker "west" died: it stopped answering`)
	assert.Less(t, r.Ending.At.Duration(), 2*answerLimit)
}

func TestARunThatLosesItsServerSaysSo(t *testing.T) {
	proxy := brokertest.NewProxy(t, staffed(t, brokertest.Config{}, "east"))
	r := run(t.Context(), t, parse(t, endless), Place(Placement{Workers: 1, Bus: proxy.URL}), underWay(proxy.Sever))

	assert.Equal(t, report.Fail, r.Verdict)
	assert.Contains(t, r.Notes, `worker "east" died: the run lost its own connection to NATS`)
}
