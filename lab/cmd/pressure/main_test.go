package main

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pressurelab/pressurelab/lab/report"
)

// asCommand makes the test binary be the command, for the tests that need a process.
const asCommand = "PRESSURE_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	os.Setenv(asCommand, "1")
	goleak.VerifyTestMain(m)
}

type outcome struct {
	status         status
	stdout, stderr string
}

// pressure runs the command in this process. Its arguments are the words of line,
// and then those that may hold spaces.
func pressure(t *testing.T, line string, more ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	code := run(t.Context(), append(strings.Fields(line), more...), &stdout, &stderr)
	return outcome{status(code), stdout.String(), stderr.String()}
}

func (o outcome) requireStatus(t *testing.T, want status) outcome {
	t.Helper()
	require.Equal(t, want, o.status, "%s%s", o.stdout, o.stderr)
	return o
}

func (o outcome) assertRefused(t *testing.T, saying string) {
	t.Helper()
	assert.Equal(t, couldNotRun, o.status, o.stderr)
	assert.Empty(t, o.stdout)
	assert.Contains(t, o.stderr, saying)
	assert.NotContains(t, o.stderr, "phase 1 of", "the run began")
}

func (o outcome) report(t *testing.T) *report.Report {
	t.Helper()
	r, err := report.Read(strings.NewReader(o.stdout))
	require.NoError(t, err, o.stderr)
	require.NoError(t, r.Verify())
	return r
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func TestAnInterruptGivesThePartialReport(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot send another an interrupt on Windows")
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	saved := filepath.Join(t.TempDir(), "partial.json")
	process := exec.CommandContext(ctx, os.Args[0], "--profile", "sustained-60s", "--json", saved)
	var stdout strings.Builder
	process.Stdout = &stdout
	stderr, err := process.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, process.Start())

	first, err := bufio.NewReader(stderr).ReadString('\n')
	require.NoError(t, err)
	require.NoError(t, process.Process.Signal(os.Interrupt))
	_ = process.Wait() // the status is checked below

	assert.Equal(t, "phase 1 of 7: warmup, for 10s\n", first)
	assert.Equal(t, 130, process.ProcessState.ExitCode())
	assert.True(t, strings.HasSuffix(stdout.String(), "INCONCLUSIVE\n"), stdout.String())
	r, err := loadVerified(saved)
	require.NoError(t, err)
	assert.Equal(t, report.Interrupted, r.Ending.Reason)
}

func TestEveryCommandThatRunsEndsOnAnInterrupt(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	for _, line := range []string{
		"--profile burst",
		"--profile burst --clock sim --repeat 3 --bench -",
		"search --profile burst --clock sim --vary burst.rate=100..200 --json -",
		"advise --profile burst --set burst.rate=8000",
	} {
		var out strings.Builder
		assert.EqualValues(t, 130, run(ctx, strings.Fields(line), &out, &out), "%s:\n%s", line, &out)
	}
}
