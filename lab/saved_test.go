package lab_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func TestASavedReportKeepsTheLimitsThatFollowedFromAFile(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "times.csv"), []byte("duration_ms\n100\n200\n400\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "bodies.txt"), []byte(strings.Repeat("x", 4000)), 0o600))
	for name, system := range map[string]string{
		"service times":      "classes: [{name: hint}]\nsubscribers: [{name: a, workers: 4, service_file: times.csv}]",
		"bodies over a link": "classes: [{name: hint, body: bodies.txt}]\nsubscribers: [{name: a, link: {bandwidth: 10000}}]",
	} {
		t.Run(name, func(t *testing.T) {
			s, err := scenario.Parse(filepath.Join(dir, "s.yaml"), []byte(system+"\nphases: [{name: load, duration: 100s, rate: 2}]"))
			require.NoError(t, err)
			r, err := lab.Simulate(t.Context(), s)
			require.NoError(t, err)
			require.Equal(t, report.Pass, r.Verdict)

			var text bytes.Buffer
			require.NoError(t, r.WriteJSON(&text))
			saved, err := report.Read(&text)
			require.NoError(t, err)
			assert.NoError(t, saved.Verify())

			saved.Judge()
			isolation, _ := saved.Check("healthy_isolation")
			assert.Equal(t, 1200.0, isolation.Limit, "three times the 400 ms that one event takes")
		})
	}
}
