//go:build unix

package main

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/report"
)

// disturbed runs the command as a process group of its own, and calls disturb once
// its first phase has begun. Nothing may be left in its temporary folder.
func disturbed(t *testing.T, line string, disturb func(group int, output *os.File)) (exit int, saved *report.Report) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	file, temporary := filepath.Join(t.TempDir(), "run.json"), t.TempDir()
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer reader.Close()
	process := exec.CommandContext(ctx, os.Args[0], append(strings.Fields(line), "--json", file)...)
	process.Env, process.SysProcAttr = append(os.Environ(), "TMPDIR="+temporary), &syscall.SysProcAttr{Setpgid: true}
	process.Stdout, process.Stderr = writer, writer
	require.NoError(t, process.Start())
	writer.Close()

	first, err := bufio.NewReader(reader).ReadString('\n')
	require.NoError(t, err)
	require.Contains(t, first, "phase 1 of")
	disturb(process.Process.Pid, reader)
	_ = process.Wait() // the caller checks the status

	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	assert.Empty(t, left)
	saved, err = loadVerified(file)
	require.NoError(t, err)
	return process.ProcessState.ExitCode(), saved
}

func TestARunWhoseReaderLeavesStillEndsAndSavesItsReport(t *testing.T) {
	inFolderWith(t, map[string]string{"two.yaml": `
report: brief
subscribers: [{name: web, policy: {command: {use: durable, always: true}}}]
phases: [{name: one, duration: 300ms, rate: 100}, {name: two, duration: 100ms, rate: 100}]`})

	exit, saved := disturbed(t, "--scenario two.yaml", func(_ int, output *os.File) { output.Close() })

	assert.Zero(t, exit)
	assert.Equal(t, report.Finished, saved.Ending.Reason)
}

func TestAHangUpSavesThePartialReport(t *testing.T) {
	// If this test runs under nohup, the command must not inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	defer signal.Reset(syscall.SIGHUP)
	for _, flags := range []string{"", " --local-workers 1"} {
		exit, saved := disturbed(t, "--profile sustained-60s"+flags, func(group int, output *os.File) {
			output.Close()
			require.NoError(t, syscall.Kill(-group, syscall.SIGHUP))
			_ = syscall.Kill(-group, syscall.SIGHUP) // as the shell adds its own, if anyone is left
		})

		assert.Equal(t, 130, exit)
		assert.Equal(t, report.Interrupted, saved.Ending.Reason)
		for _, worker := range saved.Workers {
			assert.False(t, worker.Died)
		}
	}
}
