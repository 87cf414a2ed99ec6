package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCheckNamesWhatALossyConsumerLost(t *testing.T) {
	if runtime.GOOS == "windows" {
		pressure(t, "check --bus jetstream -- consumer").assertRefused(t, "SIGKILL")
		return
	}
	t.Parallel()
	dir := t.TempDir()
	consumer := filepath.Join(dir, "<consumer>")
	output, err := exec.Command("go", "build", "-o", consumer, "../../examples/consumers/ackfirst").CombinedOutput()
	require.NoError(t, err, "%s", output)
	var args []string
	for _, format := range []string{"json", "junit", "markdown", "html"} {
		args = append(args, "--"+format, filepath.Join(dir, format))
	}
	saved := func(format string) string {
		content, err := os.ReadFile(filepath.Join(dir, format))
		require.NoError(t, err)
		return string(content)
	}

	o := pressure(t, "check --bus jetstream --only outage --service 1ms --wait 3s", append(args, "--", consumer, "db://app:hunter2@localhost")...)
	o.requireStatus(t, failed)
	var result struct {
		Verdict string
		Trials  []struct {
			Name, Verdict, Cause, Remedy string
			Lost, Repeated, Stuck        int
			Report                       struct {
				Programs []struct{ Missing []struct{ ID string } }
			}
		}
	}
	require.NoError(t, json.Unmarshal([]byte(saved("json")), &result))
	require.Len(t, result.Trials, 1)
	trial := result.Trials[0]
	assert.Equal(t, []string{"fail", "outage", "fail"}, []string{result.Verdict, trial.Name, trial.Verdict})
	assert.Contains(t, trial.Cause, "given up")
	assert.NotEmpty(t, trial.Remedy)
	missing := trial.Report.Programs[0].Missing
	require.Len(t, missing, trial.Lost)

	assert.Contains(t, o.stdout, "pressure check --bus jetstream --service 1ms --wait 3s --only outage -- '"+consumer+"' db://app:***@localhost")
	assert.NotContains(t, o.stdout+o.stderr+saved("json"), "hunter2")
	for _, text := range []string{o.stdout, saved("junit"), saved("markdown"), saved("html")} {
		assert.Contains(t, text, missing[0].ID)
		assert.NotContains(t, text, "hunter2")
	}
	assert.NotContains(t, saved("junit")+saved("markdown")+saved("html"), "<consumer>")
}

func TestWhatCannotBeDoneWithAProgramIsRefused(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("every program is")
	}
	for line, saying := range map[string]string{
		"check --bus jetstream":                                      "give the consumer's command after --",
		"check -- consumer":                                          "a program needs a broker",
		"check --bus jetstream --only stedy -- consumer":             `there is no trial "stedy"`,
		"check --bus jetstream --done x --only poison -- consumer":   "leave out --done",
		"check --bus jetstream --use-existing -- consumer":           "--topic or --group",
		"check --bus jetstream --body absent.json -- consumer":       "--body",
		"--profile smoke --done x":                                   "need --program",
		"--profile smoke --program consumer":                         "a subscriber's name and a command",
		"--profile smoke --clock sim --program subscriber=consumer":  "leave out --clock sim",
		"--profile smoke --bus jetstream --program nobody=consumer":  `there is a program for "nobody"`,
		"--profile smoke --bus jetstream --program subscriber=exit0": "exited with status 127",
	} {
		t.Run(line, func(t *testing.T) { pressure(t, line).assertRefused(t, saying) })
	}
}
