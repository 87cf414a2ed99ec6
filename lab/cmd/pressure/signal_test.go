//go:build unix

package main

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/report"
)

func TestSIGTERMToARunAndItsWorkersIsAnInterrupt(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	process := exec.CommandContext(ctx, os.Args[0], "--profile", "sustained-60s", "--local-workers", "2", "--json", "-")
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	var stdout strings.Builder
	process.Stdout = &stdout
	stderr, err := process.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, process.Start())
	_, err = bufio.NewReader(stderr).ReadString('\n') // the first phase has begun
	require.NoError(t, err)

	// As timeout does: to the process, and then to its group.
	require.NoError(t, process.Process.Signal(syscall.SIGTERM))
	time.Sleep(time.Millisecond)
	_ = syscall.Kill(-process.Process.Pid, syscall.SIGTERM) // it may be gone already
	_ = process.Wait()                                      // the status is checked below

	r := outcome{status: status(process.ProcessState.ExitCode()), stdout: stdout.String()}.requireStatus(t, interrupted).report(t)
	assert.Equal(t, report.Interrupted, r.Ending.Reason)
	assert.Equal(t, report.Inconclusive, r.Verdict)
	for _, worker := range r.Workers {
		assert.False(t, worker.Died, worker.Name)
	}
}

func TestSIGTERMEndsAdviceInTheMiddleOfItsTries(t *testing.T) {
	inFolderWith(t, map[string]string{"hopeless.yaml": `
classes: [{name: command}]
subscribers: [{name: s, members: 2, service: 1ms, fail: 100%}]
phases: [{name: load, duration: 1m, rate: 200}]`})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	process := exec.CommandContext(ctx, os.Args[0], "advise", "--scenario", "hopeless.yaml")
	var stdout strings.Builder
	process.Stdout = &stdout
	stderr, err := process.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, process.Start())
	_, err = bufio.NewReader(stderr).ReadString('\n') // the first try has ended
	require.NoError(t, err)

	require.NoError(t, process.Process.Signal(syscall.SIGTERM))
	_ = process.Wait() // the status is checked below
	outcome{status: status(process.ProcessState.ExitCode()), stdout: stdout.String()}.requireStatus(t, interrupted)
	assert.Contains(t, stdout.String(), "The search was interrupted")
}
