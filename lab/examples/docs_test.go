package examples_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/labtest"
)

func contentOf(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func blocksOf(t *testing.T, page, language string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(contentOf(t, "../../docs/"+page), -1) {
		blocks = append(blocks, match[1])
	}
	require.NotEmpty(t, blocks, page)
	return blocks
}

func TestEveryGoBlockOfTheManualIsCodeThatCompiles(t *testing.T) {
	oneLine := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var examples string
	for _, pattern := range []string{"*_test.go", "mailer/*_test.go", "../*example_test.go", "../*/example_test.go", "../*/*/example_test.go"} {
		files, _ := filepath.Glob(pattern) // the patterns are sound
		for _, file := range files {
			examples += oneLine(contentOf(t, file))
		}
	}
	pages, _ := filepath.Glob("../../docs/*.md")
	require.NotEmpty(t, pages)
	for _, page := range append(pages, "../../README.md") {
		for _, block := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(contentOf(t, page), -1) {
			assert.True(t, strings.Contains(examples, oneLine(block[1])), "no example has this code of %s:\n%s", page, block[1])
		}
	}
	assert.Equal(t, contentOf(t, "mailer/mailer.yaml"), blocksOf(t, "incident.md", "yaml")[0])
}

func TestTheManualsControllerRuns(t *testing.T) {
	for _, block := range blocksOf(t, "mailbox.md", "yaml") {
		labtest.Simulate(t, labtest.Parse(t, "phases: [{name: calm, duration: 1s, rate: 1000}]\nsubscribers:\n  - name: screen"+
			strings.ReplaceAll("\n"+block, "\n", "\n    ")))
	}
}
