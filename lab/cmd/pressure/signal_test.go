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
