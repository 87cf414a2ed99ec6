package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const inFull = instant + " --set report=full"

func TestASavedReportPrintsAndExitsAsItsRunDid(t *testing.T) {
	t.Chdir(t.TempDir())
	original := pressure(t, inFull+" --set subscriber.service=2ms --json r.json --html first.html").requireStatus(t, failed)

	assert.Equal(t, original, pressure(t, "report r.json --html again.html"))
	assert.Equal(t, contentOf(t, "first.html"), contentOf(t, "again.html"))
}

func TestAnEditedOrCutReportIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	honest := pressure(t, inFull+" --set subscriber.service=2ms --json -").stdout
	require.NoError(t, os.WriteFile("honest.json", []byte(honest), 0o666))
	for name, content := range map[string]string{
		"edited.json": strings.ReplaceAll(honest, `"fail"`, `"pass"`),
		"cut.json":    honest[:len(honest)/2],
	} {
		require.NoError(t, os.WriteFile(name, []byte(content), 0o666))
		pressure(t, "report", name).assertRefused(t, name)
		pressure(t, "compare honest.json", name).assertRefused(t, name)
	}
}

func TestCompareFailsOnARegressionPastItsTolerance(t *testing.T) {
	t.Chdir(t.TempDir())
	pressure(t, inFull+" --json old.json").requireStatus(t, passed)
	pressure(t, inFull+" --set subscriber.service=500us --json new.json").requireStatus(t, passed)

	assert.Contains(t, pressure(t, "compare old.json new.json").requireStatus(t, passed).stdout, "NO REGRESSION")
	assert.Contains(t, pressure(t, "compare old.json new.json --tolerance age_p99=0.1ms").requireStatus(t, failed).stdout, "REGRESSED")
	pressure(t, "compare old.json new.json --tolerance speed=1").assertRefused(t, "speed")
}

func TestCompareMatchesTheReportsOfTwoFoldersByName(t *testing.T) {
	inFolderWith(t, map[string]string{"good.yaml": keepsUp, "bad.yaml": fallsBehind})
	for _, folder := range []string{"old", "new", "out"} {
		require.NoError(t, os.Mkdir(folder, 0o777))
	}
	require.NoError(t, os.WriteFile("new/scenario.json", []byte(`{"subscribers": []}`), 0o666))
	save := func(scenario string, files ...string) {
		for _, file := range files {
			pressure(t, "--clock sim --scenario "+scenario+".yaml --json "+file+".json")
		}
	}
	save("good", "old/same", "new/same", "new/cured", "new/added")
	save("bad", "old/cured")
	got := pressure(t, "compare old new --html out --markdown all.md").requireStatus(t, passed)
	assert.Regexp(t, `FIXED +cured.json\nNO REGRESSION +same.json\nNEW PASS +added.json\n`, got.stdout)
	assert.Contains(t, contentOf(t, "out/cured.html"), "<title>FIXED")

	save("good", "old/gone")
	assert.Regexp(t, `MISSING +gone.json`, pressure(t, "compare old/ new/").requireStatus(t, inconclusive).stdout)
	save("bad", "new/cured")
	assert.Regexp(t, `STILL FAILS +cured.json`, pressure(t, "compare old new").requireStatus(t, failed).stdout)
	pressure(t, "compare old new/same.json").assertRefused(t, "two reports or two folders")
}
