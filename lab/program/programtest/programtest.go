// Package programtest runs the trials of pressure check inside go test.
package programtest

import (
	"testing"

	"github.com/pressurelab/pressurelab/lab/program"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/trials"
)

// Check runs the trials side by side, and then gives each a subtest, which fails with the
// evidence unless the trial passed. One that needs the downstream stand-in is skipped with Done.
func Check(t *testing.T, c program.Check) *trials.Result {
	t.Helper()
	if c.Progress == nil {
		c.Progress = func(line string) { t.Log(line) }
	}
	result, err := c.Run(t.Context())
	if err != nil {
		t.Fatalf("the check could not start: %v", err)
	}
	for _, trial := range result.Trials {
		t.Run(string(trial.Name), func(t *testing.T) {
			switch trial.Verdict {
			case report.Pass:
			case trials.NotRun:
				t.Skip(trial.Cause)
			default:
				t.Error(trial.Explain())
			}
		})
	}
	if caveat := result.Caveat(); caveat != "" {
		t.Log(caveat)
	}
	return result
}
