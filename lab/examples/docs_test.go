package examples_test

import (
	"os"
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

func TestTheLibrariesPagesQuoteExamplesThatRun(t *testing.T) {
	oneLine := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var examples string
	for _, file := range []string{"mailbox/", "mailboxconfig_", "durable/", "telemetry/forwarder/", "telemetry/metrics/"} {
		examples += oneLine(contentOf(t, "../"+file+"example_test.go"))
	}
	for _, page := range []string{"mailbox.md", "durability.md", "telemetry.md"} {
		for _, block := range blocksOf(t, page, "go") {
			assert.True(t, strings.Contains(examples, oneLine(block)), "no example has this code of %s:\n%s", page, block)
		}
	}
}

func TestTheManualsControllerRuns(t *testing.T) {
	for _, block := range blocksOf(t, "controllers.md", "yaml") {
		labtest.Simulate(t, labtest.Parse(t, "phases: [{name: calm, duration: 1s, rate: 1000}]\nsubscribers:\n  - name: screen"+
			strings.ReplaceAll("\n"+block, "\n", "\n    ")))
	}
}
