package scenario

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

const replayOnly = "{subscribers: [{name: a}], phases: [{name: p, trace: t.csv}]}"

// traceOf serves the same bytes under every name, so that fuzzing opens no file.
func traceOf(data []byte) opener {
	return func(string, fileKind) (string, []byte, error) { return "t.csv", data, nil }
}

func addFiles(f *testing.F, patterns ...string) {
	for _, pattern := range patterns {
		paths, err := filepath.Glob(pattern)
		require.NoError(f, err)
		require.NotEmpty(f, paths)
		for _, path := range paths {
			data, err := os.ReadFile(path)
			require.NoError(f, err)
			f.Add(data)
		}
	}
}

func requireLocated(t *testing.T, err error) {
	for line := range strings.SplitSeq(err.Error(), "\n") {
		require.Regexp(t, `^(f(:[1-9]\d*)?: |and (at least )?\d+ more errors$)`, line)
		require.True(t, input.Printable(line), "%q", line)
	}
}

// requireStable checks what is promised of a scenario that has been accepted.
func requireStable(t *testing.T, s Scenario, trace opener) {
	resolved, err := s.Resolve()
	require.NoError(t, err)
	again, err := resolved.Resolve()
	require.NoError(t, err)
	require.Equal(t, resolved, again)
	for i := range resolved.Phases {
		resolved.During(i)
	}

	asJSON, err := json.Marshal(resolved)
	require.NoError(t, err)
	asYAML, err := resolved.YAML()
	require.NoError(t, err)
	for _, text := range [][]byte{asJSON, asYAML} {
		back, err := parse("f", text, trace)
		require.NoError(t, err, "%s", text)
		require.Equal(t, resolved, back)
	}
}

func FuzzAScenarioIsRefusedWithItsLinesOrRoundTrips(f *testing.F) {
	addFiles(f, "profiles/*.yaml", "../../testdata/format1/*.yaml", "../../testdata/bad/*.yaml")
	trace := traceOf([]byte("time\n0\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if s, err := parse("f", data, trace); err != nil {
			requireLocated(t, err)
		} else {
			requireStable(t, s, trace)
		}
	})
}

func FuzzATraceIsRefusedWithItsLinesOrFitsItsPhase(f *testing.F) {
	f.Add([]byte("Title\nTime (s);Class;Key\n0,5;hint;a\n;;\n1;\"command\";\n"))
	f.Add([]byte("timestamp,key\n2026-03-01T12:00:00Z,a\n2026-03-01 12:00:01.5,b\n"))
	f.Add([]byte("time_ms\n1772366400100\n1.7723664002e12\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := parse("f", []byte(replayOnly), traceOf(data))
		if err != nil {
			requireLocated(t, err)
			return
		}
		require.NotEmpty(t, s.Phases[0].Recorded)
		requireStable(t, s, traceOf(data))
	})
}

func FuzzASettingLeavesCopiesAlone(f *testing.F) {
	f.Add("slow_c.policy.hint.use", "pass")
	f.Add("slow_c.faults.1", "{at: 1s, stall: 2 s}")
	f.Add("expect.slow_c/hint.dropped", "5%")
	f.Add("overload.set.hint.share", "1")
	f.Add("classes.4", "null")
	f.Add("phases.8.rate", "1/min")
	original, err := Profile("sustained-60s")
	require.NoError(f, err)
	want := original.Clone()
	f.Fuzz(func(t *testing.T, path, value string) {
		s := original
		if s.Set(path, value) != nil {
			require.Equal(t, want, s)
		}
		_, _ = s.resolve(traceOf(nil))
		require.Equal(t, want, original)
	})
}
