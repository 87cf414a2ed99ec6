package main

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	keepsUp     = `{subscribers: [{name: web}], phases: [{name: load, duration: 1s, rate: 500}]}`
	fallsBehind = `{subscribers: [{name: web, service: 5ms}], phases: [{name: load, duration: 1s, rate: 500}]}`
	tooThin     = `{subscribers: [{name: web}], phases: [{name: load, duration: 1s, rate: 5}]}`
)

// inFolderWith moves the test to a new folder that holds the files.
func inFolderWith(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o777))
		require.NoError(t, os.WriteFile(name, []byte(content), 0o666))
	}
}

type junitFile struct {
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Suites   []struct {
		Name string `xml:"name,attr"`
	} `xml:"testsuite"`
}

func junitIn(t *testing.T, text string) (parsed junitFile) {
	t.Helper()
	require.NoError(t, xml.Unmarshal([]byte(text), &parsed))
	return parsed
}

func TestSeveralScenariosAllRunAndExitWithTheWorstStatus(t *testing.T) {
	inFolderWith(t, map[string]string{"pass.yaml": keepsUp, "fail.yaml": fallsBehind, "thin.yaml": tooThin, "bad.yaml": "phases: 7", "a,b.yaml": keepsUp})
	for _, c := range []struct {
		first, second string
		want          status
	}{{"pass", "a,b", passed}, {"pass", "thin", inconclusive}, {"thin", "fail", failed}, {"pass", "fail", failed}, {"fail", "bad", couldNotRun}} {
		for _, order := range [][2]string{{c.first, c.second}, {c.second, c.first}} {
			got := pressure(t, "--clock sim --scenario "+order[0]+".yaml --scenario "+order[1]+".yaml").requireStatus(t, c.want)
			assert.Contains(t, got.stdout, "== "+c.first+".yaml\n")
			assert.Regexp(t, `\nscenarios=2 .* `+statusWords[c.want]+`\n$`, got.stdout)
		}
	}
	assert.Contains(t, pressure(t, "--clock sim --profile smoke --profile burst").requireStatus(t, passed).stdout, "passed=2")
}

func TestAFolderRunsItsScenariosAndSaysWhatItLeavesOut(t *testing.T) {
	inFolderWith(t, map[string]string{
		"in/a.yaml": keepsUp, "in/b.YML": fallsBehind, "in/.swap.yaml": "?", "in/rates.csv": "", "in/deeper/c.yaml": keepsUp,
		"in/c.json":      `{"subscribers": [{"name": "web"}], "phases": [{"name": "load", "duration": "1s", "rate": 500}]}`,
		"in/series.json": "\ufeff" + `{"status": "success", "data": {}}`, "in/saved.json": pressure(t, instant+" --json -").stdout,
		"out/.keep": "",
	})
	got := pressure(t, "--clock sim --scenario in --json out --html out --junit all.xml --markdown all.md --bench all.txt").requireStatus(t, failed)

	assert.Contains(t, got.stdout, "scenarios=3 passed=2 failed=1 inconclusive=0 not_run=0 FAIL\n")
	for _, leftOut := range []string{"deeper", "series.json", "saved.json"} {
		assert.Contains(t, got.stderr, leftOut)
	}
	pressure(t, "report out/a.json").requireStatus(t, passed)
	pressure(t, "report out/b.json").requireStatus(t, failed)
	assert.FileExists(t, "out/c.html")
	assert.Len(t, junitIn(t, contentOf(t, "all.xml")).Suites, 3)
	assert.Contains(t, contentOf(t, "all.md"), "## FAIL: in")
	assert.Equal(t, 3, strings.Count(contentOf(t, "all.txt"), "BenchmarkRun/"))

	pressure(t, "--clock sim --scenario out/").assertRefused(t, "holds no scenario")
	pressure(t, "--clock sim --scenario in --json one.json").assertRefused(t, "name a folder")
	pressure(t, "--clock sim --scenario in --json in").assertRefused(t, "would replace the file that is being read")
	pressure(t, "--clock sim --scenario in --scenario in/deeper --json out").assertRefused(t, "both write to")
}

func TestAScenarioThatDidNotRunIsAnErrorInJUnit(t *testing.T) {
	inFolderWith(t, map[string]string{"a.yaml": keepsUp, "bad.yaml": "phases: 7", "c.yaml": keepsUp})
	got := pressure(t, "--clock sim --scenario . --junit -").requireStatus(t, couldNotRun)
	assert.Equal(t, 1, junitIn(t, got.stdout).Errors)
	assert.Contains(t, got.stderr, "bad.yaml:1")

	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	var out strings.Builder
	assert.EqualValues(t, interrupted, run(ctx, strings.Fields("--scenario a.yaml --scenario c.yaml --junit -"), &out, &out))
	assert.Equal(t, 2, junitIn(t, out.String()).Errors)
}

func TestJUnitHasAStudysVerdictAndNotThatOfItsSavedRun(t *testing.T) {
	inFolderWith(t, map[string]string{"a.yaml": `{subscribers: [{name: web, role: slow, service: 5ms}], phases: [{name: load, duration: 5s, rate: 500}], expect: {web: {pending: 0}}}`})
	pressure(t, "--clock sim --scenario a.yaml").requireStatus(t, passed)

	got := pressure(t, "search --clock sim --scenario a.yaml --vary load.rate=400..500 --junit -").requireStatus(t, failed)
	assert.Equal(t, 1, junitIn(t, got.stdout).Failures)
}

func TestNoFlagIsSilentlyIgnored(t *testing.T) {
	for _, line := range []string{
		instant + " --clock real", instant + " --seed 1 --seed=2", instant + " --json a --json b", brief + " --repeat 2 --repeat 3",
		"search " + instant + " --vary baseline.rate=1..2 --vary payload=1..2", "compare a b --json a --json b", "report a --html b --html c",
	} {
		pressure(t, line).assertRefused(t, "is given twice")
	}
	got := pressure(t, instant+" --set payload=1B --set seed=1 --set payload=2B --seed 2").requireStatus(t, passed)
	assert.Contains(t, got.stderr, `"payload=2B" takes the place of "payload=1B"`)
	assert.Contains(t, got.stderr, `"seed=2" takes the place of "seed=1"`)
}

func TestCompareWritesEachFormat(t *testing.T) {
	inFolderWith(t, map[string]string{"old.yaml": keepsUp, "new.yaml": fallsBehind})
	pressure(t, "--clock sim --scenario old.yaml --scenario new.yaml --json .").requireStatus(t, failed)

	got := pressure(t, "compare old.json new.json --json - --junit c.xml --markdown c.md --html c.html").requireStatus(t, failed)

	var saved struct{ Verdict string }
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &saved))
	assert.Equal(t, "fail", saved.Verdict)
	assert.Positive(t, junitIn(t, contentOf(t, "c.xml")).Failures)
	assert.Contains(t, contentOf(t, "c.md"), "## REGRESSED")
	assert.Contains(t, contentOf(t, "c.html"), "<title>REGRESSED")
	pressure(t, "compare old.json new.json --json old.json").assertRefused(t, "would replace")
}
