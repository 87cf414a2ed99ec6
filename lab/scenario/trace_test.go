package scenario_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

// replay loads a scenario of one phase, whose trace lies in a folder beside it.
func replay(t *testing.T, csv string) (scenario.Scenario, error) {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "traces"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "traces", "t.csv"), []byte(csv), 0o644))
	return scenario.Parse(filepath.Join(dir, "s.yaml"), []byte(oneSubscriber+`phases: [{name: replay, trace: 'traces\t.csv'}]`))
}

func TestATraceReadsTheSameHoweverItWasSavedOrTyped(t *testing.T) {
	const clean = "time,class,key\n0s,hint,é\n250ms,,\n1.5s,dashboard,#2\n"
	want := []scenario.Arrival{{Class: "hint", Key: "é"}, {At: 250 * ms}, {At: 1500 * ms, Class: "dashboard", Key: "#2"}}
	for name, csv := range map[string]string{
		"clean":                  clean,
		"CRLF":                   strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                     strings.ReplaceAll(clean, "\n", "\r"),
		"byte-order mark":        "\ufeff" + clean,
		"UTF-16 with tabs":       utf16(t, strings.ReplaceAll(clean, ",", "\t")),
		"blank rows":             strings.ReplaceAll(clean, "\n", "\n,,\n\n"),
		"a title":                "Arrivals at the \"east\" gate,,\nExported 2026-03-01\n\n" + clean,
		"a separator hint":       "sep=;\n" + strings.ReplaceAll(clean, ",", ";"),
		"decimal commas":         "Time (s);Class;Key\n0;hint;é\n0,25;;\n1,5;dashboard;#2",
		"case, spaces, quotes":   " TIME , \"Class\",KEY\n0, HINT ,\"é\"\n250 ms\n\"1.5 s\",Dashboard,#2,,\n",
		"other columns":          "key,size,time_ms,class\né,9,0,hint\n,9,2.5e2,\n#2,9,1500,dashboard\n",
		"out of order":           "time_s,class,key\n1.5,dashboard,#2\n0,hint,é\n.25,,\n",
		"semicolons and points":  "time_s;class;key\n0.000;hint;é\n0.250;;\n1.500;dashboard;#2",
		"zones without a colon":  "time,class,key\n2026-03-01 12:00:00+00,hint,é\n2026-03-01 12:00:00.25 UTC,,\n2026-03-01T07:00:01.5-0500,dashboard,#2\n",
		"Unix times":             "timestamp_s,class,key\n1772366400.1,hint,é\n1772366400.35,,\n1772366401.6,dashboard,#2\n",
		"dates in several forms": "timestamp,class,key\n2026-03-01T12:00:00Z,hint,é\n2026-03-01 12:00:00.250,,\n2026-03-01T13:00:01.5+01:00,dashboard,#2\n",
	} {
		t.Run(name, func(t *testing.T) {
			s, err := replay(t, csv)
			require.NoError(t, err)
			assert.Equal(t, want, s.Phases[0].Recorded)
			assert.Equal(t, 2*second, resolved(t, s).Phases[0].Duration, "a phase without a duration fits its trace")
		})
	}
}

func TestAnUnclearTraceNamesItsLineAndCause(t *testing.T) {
	for csv, want := range map[string]string{
		"":                                          "t.csv:1: no header names a time column",
		"0.1,hint\n":                                "t.csv:1: no header names a time column",
		"Title\ntime\n":                             "t.csv:2: there are no rows",
		"time,time_ms\n":                            "t.csv:1: \"time\" and \"time_ms\" are both time columns",
		"time,clas\n1s,hint\n":                      `t.csv:1: the column "clas" would be ignored; did you mean "class"?`,
		"Title\n\ntime\n1s\n\n2\n":                  `t.csv:6: "2" has no unit`,
		"time_s\n0,5\n":                             "t.csv:2: the row has 2 cells and the header 1",
		"time_ms\n\"1,500\"\n":                      "t.csv:2: \"1,500\" has a comma",
		"time_ms;key\n250;a\n1.500;b\n":             `t.csv:3: the point in "1.500" could mark thousands or decimals`,
		"time_s\n-1\n":                              "t.csv:2: -1s is negative",
		"time_s\nNaN\n":                             `t.csv:2: "NaN" is not a duration`,
		"time_s\n1\n#N/A\n":                         `t.csv:3: "#N/A" is not a duration`,
		"time,class\n,hint\n":                       "t.csv:2: the row has no time",
		"time,class\n1s,hnit\n":                     `t.csv:2: there is no class "hnit"; did you mean "hint"?`,
		"time\n01/02/2026 12:00:00\n":               "t.csv:2: \"01/02/2026 12:00:00\" is not a time",
		"time\n1s\n2026-03-01T12:00:00Z\n":          "t.csv:3: \"2026-03-01T12:00:00Z\" mixes dates",
		"time,key\n1s,\"open\n2s,b\n":               "t.csv:2: extraneous or missing \"",
		"time,key\n1s,caf\xe9\n":                    "t.csv:2: this is not UTF-8 text",
		"time\n" + strings.Repeat(",", 1<<17):       "t.csv:2: the line is past the limit",
		"time,key\n1s,a\tb\n":                       "t.csv:2: the key \"a\\tb\" has a character that cannot be printed",
		"time,key\n1s," + strings.Repeat("k", 801):  "is past the limit of 800 bytes",
		"time\n" + strings.Repeat("0\n", 1_000_001): "t.csv: the traces have more than 1,000,000 rows",
		strings.Repeat("0\n", 1_100_000):            "more than 1,000,000 rows",
	} {
		_, err := replay(t, csv)
		assert.ErrorContains(t, err, want)
	}
}

func TestResolveReadsTheTraceOfAGoValue(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("t.csv", []byte("time_ms\n5\n"), 0o644))
	s := scenario.Scenario{Subscribers: []scenario.Subscriber{{Name: "a"}}, Phases: []scenario.Phase{{Name: "p", Trace: "t.csv"}}}
	assert.Equal(t, []scenario.Arrival{{At: 5 * ms}}, resolved(t, s).Phases[0].Recorded)

	_, err := set(t, s, "p.rate", "10").Resolve()
	assert.ErrorContains(t, err, "p.rate: cannot go with a trace")
	_, err = set(t, s, "p.trace", ".").Resolve()
	assert.ErrorContains(t, err, "is not a plain file")
}
