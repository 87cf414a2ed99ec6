//go:build pressure

package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/report"
)

func TestOverheadExitsWithTheVerdictThatItPrints(t *testing.T) {
	got := pressure(t, "--overhead --repeat 10")
	require.NotEqual(t, couldNotRun, got.status, got.stderr)

	words := strings.Fields(got.stdout)
	verdict := report.Verdict(strings.ToLower(words[len(words)-1]))
	require.Contains(t, statusOf, verdict)
	assert.Equal(t, statusOf[verdict], got.status)
	assert.Contains(t, got.stdout, "95% interval")
}
