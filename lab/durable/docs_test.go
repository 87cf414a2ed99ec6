package durable_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheManualsCodeIsPartOfAnExample(t *testing.T) {
	oneLine := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	examples := oneLine(string(must(os.ReadFile("example_test.go"))))
	blocks := regexp.MustCompile("(?s)```go(.*?)```").FindAllSubmatch(must(os.ReadFile("../../docs/durability.md")), -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		assert.Contains(t, examples, oneLine(string(block[1])))
	}
}
