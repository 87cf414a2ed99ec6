package labtest

import (
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func TestABaselineCatchesARunThatPassesButGotWorse(t *testing.T) {
	path := filepath.Join(t.TempDir(), "testdata", "baseline.json")
	against := func(service time.Duration, tolerances ...string) string {
		r := Simulate(t, lab.Scenario{
			Subscribers: []scenario.Subscriber{{Name: "s", Service: service, Workers: 10}},
			Phases:      []scenario.Phase{{Name: "steady", Duration: 5 * time.Second, Rate: 100}},
		})
		return failureOf(t, func(w *witness) { Baseline(w, r, path, tolerances...) })
	}
	const fast, slow = time.Millisecond, 80 * time.Millisecond

	assert.Regexp(t, `(?s)there is no baseline.*go test .* -labtest.update`, against(fast))
	assert.NoFileExists(t, path)

	require.NoError(t, flag.Set("labtest.update", "true"))
	assert.Empty(t, against(fast))
	require.NoError(t, flag.Set("labtest.update", "false"))

	assert.Empty(t, against(fast))
	assert.Regexp(t, `(?s)age_p99.*REGRESSED.*-labtest.update`, against(slow))
	assert.Empty(t, against(slow, "age_p50=off", "age_p99=100ms", "age_max=off", "staleness=off"))
	assert.Contains(t, against(fast, "speed=1"), "speed")

	require.NoError(t, os.Truncate(path, 100))
	assert.Contains(t, against(fast), "cannot be used")
}
