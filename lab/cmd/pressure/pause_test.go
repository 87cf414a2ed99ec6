//go:build unix

package main

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/report"
)

// signalled runs a scenario in a process of its own, and does something to that once it has begun.
func signalled(t *testing.T, yaml string, do func(*os.Process), flags ...string) outcome {
	path := filepath.Join(t.TempDir(), "scenario.yaml")
	require.NoError(t, os.WriteFile(path, []byte("classes: [{name: job, kind: command}]\n"+yaml), 0o600))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	process := exec.CommandContext(ctx, os.Args[0], append(flags, "--scenario", path, "--json", "-")...)
	var stdout strings.Builder
	process.Stdout = &stdout
	stderr, err := process.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, process.Start())
	_, err = bufio.NewReader(stderr).ReadString('\n') // the first phase has begun
	require.NoError(t, err)
	do(process.Process)
	_ = process.Wait() // the caller checks the status
	return outcome{status: status(process.ProcessState.ExitCode()), stdout: stdout.String()}
}

func TestAPausedLabIsInconclusiveAndClosesNoMissedWindow(t *testing.T) {
	t.Parallel()
	const pause = 2500 * time.Millisecond
	var ran time.Duration
	began := time.Now()
	r := signalled(t, `
window: 10ms
drain: 100ms
subscribers: [{name: w, count: 5, service: 100us}]
phases: [{name: load, duration: 30s, rate: 100}]`, func(p *os.Process) {
		require.NoError(t, p.Signal(syscall.SIGSTOP))
		ran = time.Since(began)
		time.Sleep(pause)
		require.NoError(t, p.Signal(syscall.SIGCONT))
	}).requireStatus(t, inconclusive).report(t)

	assert.Equal(t, report.Paused, r.Ending.Reason)
	assert.Less(t, r.Windows[len(r.Windows)-1].End.Duration(), ran+pause/2, "each window takes memory")
	assert.NoError(t, r.Verify())
}

// No event is due meanwhile, so the publisher sees as little of it as it does inside Publish.
func TestAShortPauseCountsAsTheLabsOwnLateness(t *testing.T) {
	t.Parallel()
	r := signalled(t, `
subscribers: [{name: w}]
phases: [{name: load, duration: 30s, burst: 1}]`, func(p *os.Process) {
		for _, signal := range []os.Signal{syscall.SIGSTOP, syscall.SIGCONT, os.Interrupt} {
			time.Sleep(700 * time.Millisecond)
			_ = p.Signal(signal) // on a machine so slow that the run ended as paused, it has gone
		}
	}).report(t)

	if r.Ending.Reason != report.Paused {
		assert.Greater(t, r.Phases[0].OwnLateness.Max, report.Millis(250))
	}
}
