package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func progressOf(t *testing.T, columns int) string {
	t.Helper()
	s, err := scenario.Profile("burst")
	require.NoError(t, err)
	s, err = s.Resolve()
	require.NoError(t, err)
	var out strings.Builder
	p := showProgress(&out, columns, s)
	_, err = lab.Simulate(t.Context(), s, lab.WithTelemetry(p.hub, 0))
	require.NoError(t, err)
	p.stop()
	return out.String()
}

func TestATerminalGetsOneLiveLineAboutTheSlowSubscriber(t *testing.T) {
	shown := progressOf(t, 80)

	assert.Regexp(t, `burst  16s left  queue 4,000  p99 [12][.\d]*s  normal`, shown)
	assert.NotContains(t, shown, "\n")
	assert.Regexp(t, `\r +\r$`, shown, "the line is wiped at the end")
}

func TestALogGetsOnePlainLineAPhase(t *testing.T) {
	assert.Equal(t, "phase 1 of 3: baseline, for 5s\nphase 2 of 3: burst, for 5s\nphase 3 of 3: recovery, for 15s\n", progressOf(t, 0))
}

func TestTheLiveLineIsCutToANarrowTerminal(t *testing.T) {
	shown := progressOf(t, 30)

	assert.Contains(t, shown, "burst  16s left")
	assert.NotContains(t, shown, "p99")
}
