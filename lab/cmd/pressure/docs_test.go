package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func matchesIn(t *testing.T, pattern string, pages ...string) (matches [][]string) {
	for _, page := range pages {
		found := regexp.MustCompile(pattern).FindAllStringSubmatch(strings.ReplaceAll(contentOf(t, "../../../docs/"+page), "\r", ""), -1)
		require.NotEmpty(t, found, page)
		matches = append(matches, found...)
	}
	return matches
}

func TestTheManualsScenariosPass(t *testing.T) {
	for _, block := range matchesIn(t, "(?s)```yaml\n(.*?)```", "scenarios.md", "systems.md") {
		inFolderWith(t, map[string]string{"example.yaml": block[1]})
		got := pressure(t, "--scenario example.yaml --clock sim")
		assert.Equal(t, passed, got.status, "%s%s%s", block[1], got.stdout, got.stderr)
	}
}

func TestTheManualsStudiesPrintWhatItShows(t *testing.T) {
	for _, example := range matchesIn(t, "```sh\npressure ((?:advise|search) --profile .*)\n```\n\n```text\n([^`]*)```", "../README.md", "incident.md") {
		assert.Contains(t, pressure(t, example[1]).requireStatus(t, passed).stdout, example[2])
	}
}

// The run on a broker is simulated here, since it needs a machine that keeps time.
func TestTheReadmeAndTheGuidePrintWhatTheyShow(t *testing.T) {
	examples := matchesIn(t, "```sh\npressure (.*)\n```\n\n```text\n([^`]*)```", "../README.md", "incident.md")
	inFolderWith(t, map[string]string{"mailer.yaml": matchesIn(t, "(?s)```yaml\n(.*?)```", "incident.md")[0][1]})
	for _, example := range examples {
		assert.Contains(t, pressure(t, strings.Replace(example[1], "--bus jetstream", "--clock sim", 1)).stdout, example[2])
	}
}

func TestTheReportThatTheManualReadsLineByLineIsReal(t *testing.T) {
	blocks := matchesIn(t, "(?s)```text\n(.*?)```", "reports.md")
	inFolderWith(t, map[string]string{"mailer.yaml": matchesIn(t, "(?s)```yaml\n(.*?)```", "incident.md")[0][1]})
	got := pressure(t, "--scenario mailer.yaml --clock sim").requireStatus(t, failed)
	for _, block := range blocks {
		assert.Contains(t, got.stdout, block[1])
	}
}

func TestEachRecipeFailsAndItsCurePasses(t *testing.T) {
	cures := func(run, cure string) {
		assert.Equal(t, failed, pressure(t, run+" --clock sim").status, cure)
		pressure(t, run+" --clock sim "+cure).requireStatus(t, passed)
	}
	for _, row := range matchesIn(t, "\\| `(.*)` \\| `(--set .*)` \\|", "incident.md") {
		cures("--profile "+row[1], row[2])
	}
	for _, recipe := range matchesIn(t, "```yaml\n([^`]*)```\n\nCure: `(.*)`", "incident.md") {
		inFolderWith(t, map[string]string{"recipe.yaml": recipe[1]})
		cures("--scenario recipe.yaml", recipe[2])
	}
}
