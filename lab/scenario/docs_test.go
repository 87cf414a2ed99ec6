package scenario

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/internal/input/document"
)

func manual(t *testing.T) (whole string) {
	t.Helper()
	for _, page := range []string{"scenarios.md", "systems.md"} {
		data, err := os.ReadFile("../../docs/" + page)
		require.NoError(t, err)
		text, err := input.Text(data)
		require.NoError(t, err)
		whole += text
	}
	return whole
}

func TestTheManualNamesEveryFieldAndChoice(t *testing.T) {
	text := manual(t)
	var visit func(reflect.Type)
	visit = func(typ reflect.Type) {
		for _, word := range append(fieldsIn(typ), choices[typ]...) {
			assert.True(t, regexp.MustCompile("`(\\w+: )?"+word+"[`:]").MatchString(text), "%s of %v", word, typ)
		}
		switch kind := typ.Kind(); {
		case document.IsSection(typ):
			for f := range typ.Fields() {
				visit(f.Type)
			}
		case kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map:
			visit(typ.Elem())
		}
	}
	visit(reflect.TypeFor[Scenario]())
}

func TestTheManualsExamplesAreValid(t *testing.T) {
	blocks := regexp.MustCompile("(?s)```(yaml|csv)\n(.*?)```").FindAllStringSubmatch(manual(t), -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		text := block[2]
		if block[1] == "csv" {
			text = replayOnly
		}
		if strings.Contains(block[2], "req/s") {
			text = strings.Replace(text, "trace:", "rates:", 1)
		}
		_, err := parse("example", []byte(text), traceOf([]byte(block[2])))
		assert.NoError(t, err, block[2])
	}
}

func fieldsIn(t reflect.Type) []string {
	if !document.IsSection(t) {
		return nil
	}
	return document.FieldNames(t)
}
