package scenario_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

// editor returns what an editor that has the schema would say of a file.
func editor(t *testing.T) func(text string) error {
	t.Helper()
	text, err := scenario.JSONSchema()
	require.NoError(t, err)
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("scenario.json", document))
	schema, err := compiler.Compile("scenario.json")
	require.NoError(t, err)
	return func(text string) error {
		var file any
		require.NoError(t, yaml.Unmarshal([]byte(text), &file))
		return schema.Validate(file)
	}
}

func TestTheSchemaAcceptsWhatTheLabDoes(t *testing.T) {
	check := editor(t)
	paths, err := filepath.Glob("profiles/*.yaml")
	require.NoError(t, err)
	for _, path := range append(paths, format1, system) {
		written, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.NoError(t, check(string(written)), path)

		s, err := scenario.Load(path)
		require.NoError(t, err)
		saved, err := json.Marshal(resolved(t, s))
		require.NoError(t, err)
		assert.NoError(t, check(string(saved)), "%s, as a report has it", path)
	}
}

func TestTheSchemaMarksTheCommonSlips(t *testing.T) {
	check := editor(t)
	require.NoError(t, check(onePhase+oneSubscriber))
	assert.ErrorContains(t, check(onePhase), "subscribers")
	for fields, want := range map[string]string{
		"wokers: 2":               "wokers",
		"workers: 0":              "/workers",
		"workers: many":           "/workers",
		"service: 30":             "/service",
		"fail: 5":                 "/fail",
		"consume: {kind: stream}": "/consume/kind",
		"buffer: {wait: 1s}":      "limit",
	} {
		assert.ErrorContains(t, check(onePhase+"subscribers: [{name: s, "+fields+"}]"), want)
	}
}

func TestTheSchemaDescribesEveryField(t *testing.T) {
	type section struct {
		Properties  map[string]struct{ Description string }
		Definitions map[string]section
	}
	var top section
	text, err := scenario.JSONSchema()
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &top))
	require.Contains(t, top.Definitions, "Consume")

	top.Definitions["Scenario"] = section{Properties: top.Properties}
	for name, s := range top.Definitions {
		for field, property := range s.Properties {
			assert.NotEmpty(t, property.Description, "add %s to %s in descriptions.yaml", field, name)
		}
	}
}
