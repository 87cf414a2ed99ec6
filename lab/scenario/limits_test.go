package scenario_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

// numbered repeats a format that has one %d.
func numbered(n int, format string) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i)
	}
	return b.String()
}

func copies(n int, rest string) string {
	return fmt.Sprintf("subscribers: [{name: w, count: %d%s}]\n", n, rest)
}

func lasting(duration string, rate int) string {
	return fmt.Sprintf("phases: [{name: p, duration: %s, rate: %d}]\n", duration, rate)
}

// Bytes allocated stand in for time too, and do not depend on a busy machine.
func TestInputPastALimitIsRefusedCheaply(t *testing.T) {
	small := oneSubscriber + onePhase
	for want, text := range map[string]string{
		"past the limit of 1MiB":       small + strings.Repeat("#", 1<<20),
		"commas, colons":               "a: [" + strings.Repeat("1,", 400_000),
		"nested more than 32":          "a: " + strings.Repeat("[", 40) + strings.Repeat("]", 40),
		"exceeded max depth":           strings.Repeat("[", 500_000),
		"aliases are expanded":         "a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a,", 1000) + "]",
		"and 450 more errors":          small + numbered(500, "k%d:\n"),
		"and at least 950 more errors": onePhase + "subscribers: [" + strings.Repeat("a,", 20_000) + "]",
		"expect.k0: needs a mapping":   small + "expect:\n" + numbered(10_000, " k%d: 1\n"),
		"201 characters":               small + "name: " + strings.Repeat("é", 201),
		"1,001 phases":                 oneSubscriber + "phases:\n" + numbered(1001, "- {name: p%d, duration: 1s, rate: 1}\n"),
		"257 classes":                  small + "classes:\n" + numbered(257, "- {name: c%d, kind: command}\n"),
		"257 tenants":                  small + "tenants:\n" + numbered(257, "- {name: t%d}\n"),
		"10,001 subscribers":           onePhase + copies(10_001, ""),
		"1,010,000 workers":            onePhase + copies(10_000, ", workers: 101"),
		"2,000,000 workers":            oneSubscriber + "phases: [{name: p, duration: 1s, rate: 1, set: {worker.workers: 2e6}}]",
		"attempts at one event":        onePhase + copies(1, ", retry: {attempts: 2e9}"),
		"events in a batch":            onePhase + copies(1, ", batch: {size: 2e6}"),
		"rows of figures":              onePhase + copies(10_000, "") + "tenants:\n" + numbered(256, "- {name: t%d}\n"),
		"12,000,000 keys":              small + "classes: [{name: hint, keys: 6e6}]\ntenants: [{name: a}, {name: b}]",
		"state keys × subscribers":     onePhase + copies(101, "") + "classes: [{name: state, keys: 1e6}]",
		"past the limit of 64MiB":      small + "payload: 65MiB",
		"past the limit of 100000000":  oneSubscriber + lasting("1ms", 200_000_000),
		"events in the run":            oneSubscriber + lasting("2001s", 1_000_000),
		"deliveries":                   copies(10_000, "") + lasting("11s", 1_000_000),
		"windows × subscribers":        copies(1000, "") + lasting("2h", 1),
		"past the limit of 720h":       oneSubscriber + lasting("721h", 1),
		"together last longer":         oneSubscriber + "phases:\n" + numbered(2, "- {name: p%d, duration: 400h, rate: 1}\n"),
		"too short to measure":         small + "window: 1us",
		"period: is missing or too sh": oneSubscriber + "phases: [{name: p, duration: 1s, rate: 1, oscillate: {low: 0, period: 1ns}}]",
	} {
		t.Run(want, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := scenario.Parse("f", []byte(text))
			runtime.ReadMemStats(&after)
			assert.ErrorContains(t, err, want)
			assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(32<<20))
		})
	}
}

func TestLargeButRealScenariosAreAllowed(t *testing.T) {
	for name, text := range map[string]string{
		"1,000 subscribers for an hour":   copies(1000, "") + lasting("1h", 5000),
		"10,000 subscribers":              copies(10_000, ", workers: 16") + lasting("145s", 5000),
		"a week":                          oneSubscriber + lasting("168h", 1000),
		"a million keys for each of many": onePhase + copies(100, "") + "classes: [{name: state, keys: 1_000_000}]",
	} {
		t.Run(name, func(t *testing.T) { resolved(t, parsed(t, text)) })
	}
}

func TestAReportsScenarioMayOutgrowTheFileThatItCameFrom(t *testing.T) {
	s := resolved(t, parsed(t, onePhase+"classes:\n"+numbered(100, "- {name: c%d, kind: command}\n")+
		"subscribers:\n"+numbered(200, "- {name: s%d, policy: {c0: {use: reject}}}\n")))
	data, err := json.Marshal(s)
	require.NoError(t, err)
	require.Greater(t, len(data), 1<<20)

	var back scenario.Scenario
	require.NoError(t, json.Unmarshal(data, &back))
	assert.Equal(t, s, back)
}
