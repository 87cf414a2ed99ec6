package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnImportedScenarioRunsOneEventForEachRequest(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write([]byte(contentOf(t, "../../internal/importer/testdata/k6.csv")))
	require.NoError(t, err)
	require.NoError(t, packer.Close())
	inFolderWith(t, map[string]string{"results.csv.gz": packed.String()})

	made := pressure(t, "import --from k6 results.csv.gz").requireStatus(t, passed)
	assert.Contains(t, made.stderr, "note: Each sample of http_reqs is one event")
	pressure(t, "import --from vegeta results.csv.gz").assertRefused(t, "cannot import results.csv.gz: line 1")

	inFolderWith(t, map[string]string{"mine.yaml": made.stdout})
	assert.EqualValues(t, 5, pressure(t, "--scenario mine.yaml --clock sim --json -").report(t).Total.Published)
}

func TestSchemaPrintsAJSONSchema(t *testing.T) {
	var schema struct{ Required []string }
	require.NoError(t, json.Unmarshal([]byte(pressure(t, "schema").requireStatus(t, passed).stdout), &schema))
	assert.Equal(t, []string{"subscribers", "phases"}, schema.Required)
}
