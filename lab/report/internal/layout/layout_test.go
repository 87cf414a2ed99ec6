package layout

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestANumberKeepsThreeDigitsAndAllThoseBeforeThePoint(t *testing.T) {
	for want, v := range map[string]float64{"0": -0.0001, "0.123": 0.1234, "1.09": 1.087, "-12.3": -12.34, "446": 445.7, "122,401": 122400.6} {
		assert.Equal(t, want, Number(v))
	}
}

func TestANameIsQuotedOnlyIfItCouldBeMisread(t *testing.T) {
	for name, want := range map[string]string{"slow_c": `slow_c`, "東京": `東京`, "a b": `"a b"`, "a=1": `"a=1"`, `"`: `"\""`, "a\n": `"a\n"`, "": `""`} {
		assert.Equal(t, want, Name(name))
	}
}

func TestANameKeepsItsSpellingInAnyScript(t *testing.T) {
	for _, name := range []string{"می\u200cخواهم", "👩\u200d💻"} {
		assert.Equal(t, name, Name(name))
		assert.Equal(t, name, Text(name))
	}
	assert.Equal(t, "\"東京\u3000駅\"", Name("東京\u3000駅"))
	assert.Equal(t, `"a\u202eb"`, Name("a\u202eb"), "a mark that turns the line round is no part of a spelling")
}

func TestColumnsLineUpOnATerminal(t *testing.T) {
	table := Table{Header: []string{"東京", ">1"}}
	table.Row("abc", "200")
	assert.Equal(t, []string{"東京   1", "abc  200"}, table.Lines(" "))
}
