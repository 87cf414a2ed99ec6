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
	for _, example := range matchesIn(t, "```sh\npressure (.*)\n```\n\n```text\n([^`]*)```", "search.md") {
		assert.Contains(t, pressure(t, example[1]).requireStatus(t, passed).stdout, example[2])
	}
}
