package main

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func filesHere(t *testing.T) []string {
	t.Helper()
	names, err := filepath.Glob("*")
	require.NoError(t, err)
	return names
}

func TestADashPutsJSONAndNothingElseOnStandardOutput(t *testing.T) {
	got := pressure(t, brief+" --json -").requireStatus(t, passed)

	assert.True(t, json.Valid([]byte(got.stdout)), got.stdout)
	assert.Contains(t, got.stderr, "phase 1 of 1")
}

func TestEachFormatGoesToItsFile(t *testing.T) {
	t.Chdir(t.TempDir())
	assert.Equal(t, smokeLine, pressure(t, instant+" --json r.json --html r.html --bench r.txt").stdout)

	assert.Equal(t, []string{"r.html", "r.json", "r.txt"}, filesHere(t))
	assert.Equal(t, pressure(t, instant+" --json -").stdout, contentOf(t, "r.json"))
	assert.Contains(t, contentOf(t, "r.html"), "</html>")
	assert.Contains(t, contentOf(t, "r.txt"), "BenchmarkRun/")
}

func TestAPathThatCannotBeWrittenIsFoundBeforeTheRun(t *testing.T) {
	t.Chdir(t.TempDir())
	source := pressure(t, "profiles smoke").stdout
	require.NoError(t, os.WriteFile("mine.yaml", []byte(source), 0o666))
	require.NoError(t, os.WriteFile("kept.json", nil, 0o444))
	for flags, saying := range map[string]string{
		"--json nowhere/r.json":              "--json nowhere/r.json cannot be written",
		"--json nowhere/":                    "cannot be written",
		"--html mine.yaml/r.html":            "cannot be written",
		"--bench .":                          "it is a folder",
		"--json kept.json":                   "it is read-only",
		"--json ./mine.yaml":                 "would replace the file that is being read",
		"--json r --html ./r":                "--json and --html both write to",
		"--json " + strings.Repeat("r", 250): "cannot be written",
	} {
		pressure(t, "--scenario mine.yaml "+flags).assertRefused(t, saying)
	}
	assert.Equal(t, []string{"kept.json", "mine.yaml"}, filesHere(t))
	assert.Equal(t, source, contentOf(t, "mine.yaml"))
}

func TestAReportNeverReplacesATrace(t *testing.T) {
	t.Chdir(t.TempDir())
	const trace = "time_ms\n5\n"
	require.NoError(t, os.Mkdir("in", 0o777))
	require.NoError(t, os.WriteFile("in/s.yaml", []byte("{subscribers: [{name: a}], phases: [{name: p, trace: t.csv}]}"), 0o666))
	traces := map[string]string{"in/t.csv": "", "other.csv": " --set p.trace=other.csv"}
	for file := range traces {
		require.NoError(t, os.WriteFile(file, []byte(trace), 0o666))
	}
	for file, flags := range traces {
		pressure(t, "--scenario in/s.yaml --clock sim --json "+file+flags).assertRefused(t, "would replace the file that is being read")
		assert.Equal(t, trace, contentOf(t, file))
	}
}

func TestAReportNeverReplacesASeriesOrBodies(t *testing.T) {
	inFolderWith(t, map[string]string{
		"in/s.yaml":    "{classes: [{name: hint, body: bodies.txt}], subscribers: [{name: a}], phases: [{name: p, rates: rates.csv}]}",
		"in/rates.csv": "time_s,rate\n0,200\n1,200\n", "in/bodies.txt": "hello\n",
	})
	for _, file := range []string{"in/rates.csv", "in/bodies.txt"} {
		pressure(t, "--scenario in/s.yaml --clock sim --junit "+file).assertRefused(t, "would replace the file that is being read")
	}
}

func TestAFileIsReplacedWholeOrNotAtAll(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("r.json", []byte("earlier"), 0o666))
	file, err := reach("r.json")
	require.NoError(t, err)

	assert.Error(t, file.write(func(w io.Writer) error {
		io.WriteString(w, "half")
		return errors.New("no more")
	}))
	pressure(t, instant+" --json r.json --set baseline.rate=0").requireStatus(t, couldNotRun)

	assert.Equal(t, "earlier", contentOf(t, "r.json"))
	assert.Equal(t, []string{"r.json"}, filesHere(t))
}

func TestAFileGetsTheUsualModeAndALinkStaysALink(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no such modes, and making a link takes a privilege")
	}
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("usual", nil, 0o666))
	require.NoError(t, os.WriteFile("private", nil, 0o600))
	require.NoError(t, os.Symlink("private", "link"))
	pressure(t, instant+" --json link --html new").requireStatus(t, passed)

	mode := func(name string) os.FileMode {
		info, err := os.Lstat(name)
		require.NoError(t, err)
		return info.Mode()
	}
	assert.Equal(t, mode("usual"), mode("new"))
	assert.EqualValues(t, 0o600, mode("private"))
	assert.Equal(t, os.ModeSymlink, mode("link").Type())
	assert.NotEmpty(t, contentOf(t, "private"))
}

func TestADeviceIsWrittenToAndNotReplaced(t *testing.T) {
	file, err := reach(os.DevNull)

	require.NoError(t, err)
	assert.True(t, file.special)
}
