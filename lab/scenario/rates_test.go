package scenario_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

// beside loads a scenario from a folder that also has a file called data.
func beside(t *testing.T, data, text string) (scenario.Scenario, error) {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "data"), []byte(data), 0o644))
	return scenario.Parse(filepath.Join(dir, "s.yaml"), []byte(text))
}

func withRates(t *testing.T, data, fields string) (scenario.Scenario, error) {
	t.Helper()
	return beside(t, data, oneSubscriber+"phases: [{name: incident, rates: data, "+fields+"}]")
}

func matrix(results string) string {
	return `{"status":"success","data":{"resultType":"matrix","result":[` + results + `]}}`
}

const (
	values    = `"values":[[1772366400.25,"900"],[1772366415.25,"1200.5"],[1772366430.25,"0"]]`
	twoSeries = `{"metric":{"job":"api","code":"200"},` + values + `},{"metric":{"job":"api","code":"500"},"values":[[1772366400,"1"]]}`
)

var threePoints = []scenario.Step{{Rate: 900}, {At: 15 * second, Rate: 1200.5}, {At: 30 * second}, {At: 45 * second}}

func TestRatesReadTheSameFromEveryKindOfExport(t *testing.T) {
	const clean = "time_s,rate\n0,900\n15,1200.5\n30,0\n"
	for name, data := range map[string]string{
		"clean":                 clean,
		"UTF-16 with tabs":      utf16(t, strings.NewReplacer(",", "\t", "\n", "\r\n").Replace(clean)),
		"a title, blank rows":   "Orders, last Tuesday\n\n" + strings.ReplaceAll(clean, "\n", "\n,\n"),
		"newest first":          "time_s,rate\n30,0\n15,1200.5\n0,900\n",
		"a late start":          "time,rate\n1m,900\n75s,1200.5\n90s,0\n",
		"a column of words":     "note,rate,seconds\ncalm,900,0\n,1200.5,15\ndown at 12:00,0,30\n",
		"row numbers":           ",time_s,rate\n0,0,900\n1,15,1200.5\n2,30,0\n",
		"decimal commas":        "Time (s);Rate\n0;900\n15;1.200,5\n30;0\n",
		"thousands":             "time_s,rate\n0,900\n15,\"1,200.5\"\n30,0\n",
		"a unit in the heading": "time_s,Orders per minute\n0,54000\n15,\"72,030.0\"\n30,0\n",
		"Grafana, raw":          "\"Time\",\"sum(rate(sent_total[1m]))\"\n1772366400000,900\n1772366415000,1200.5\n1772366430000,0\n",
		"Grafana, formatted":    "\ufeff\"Time\",\"Sent\"\n2026-03-01 12:00:00,900 req/s\n2026-03-01 12:00:15,1.2005K req/s\n2026-03-01 12:00:30,0 req/s\n",
		"Grafana, for Excel":    "sep=;\n\"Time\";\"Sent\"\n2026-03-01 12:00:00;900\n2026-03-01 12:00:15;1.2005 K\n2026-03-01 12:00:30;0\n",
		"Grafana, in rows":      "Series;Time;Value\nsent;2026-03-01T12:00:00+01:00;900\nsent;2026-03-01T12:00:15+01:00;1200.5\nsent;2026-03-01T12:00:30+01:00;0\n",
		"Prometheus":            matrix(`{"metric":{},` + values + `}`),
		"Prometheus, in UTF-16": utf16(t, matrix(`{"metric":{},`+values+`}`)),
		"Prometheus, its data":  `{"resultType":"matrix","result":[{"metric":{},` + values + `}]}`,
		"promtool":              `[{"metric":{},` + values + `}]`,
	} {
		t.Run(name, func(t *testing.T) {
			s, err := withRates(t, data, "")
			require.NoError(t, err)
			assert.Equal(t, threePoints, s.Phases[0].Series)
			assert.Equal(t, 45*second, resolved(t, s).Length(), "the last point lasts as long as the others")
		})
	}
}

func TestACellMayCarryItsUnit(t *testing.T) {
	for cell, want := range map[string]float64{
		"120": 120, "1.2e2": 120, "120/s": 120, "120 ops/s": 120, "120 rps": 120, "120mps": 120, "120 orders per second": 120,
		"7200 c/m": 120, "7200 rpm": 120, "7.2K ops/min": 120, "432 K/h": 120, "1.1k": 1100, "1.1 Kreq/s": 1100, "2 kreqs/s": 2000,
		"1 200": 1200, "1'200": 1200, "1.5 Mil": 1.5e6, "1.5M msg/s": 1.5e6, "3 Messages/s": 3, "1.500": 1.5, `"1,200,000"`: 1.2e6,
	} {
		s, err := withRates(t, "time,rate\n0,"+cell, "duration: 1s")
		if assert.NoError(t, err, cell) {
			assert.Equal(t, []scenario.Step{{Rate: want}}, s.Phases[0].Series, cell)
		}
	}
	for _, cell := range []string{"5 MB/s", "5 kB/s", "5 B", "5 Mbps", "5 bytes/s", "5 ms", "5 s", "5 m", "5%", "5 req/day", "5 Gi"} {
		_, err := withRates(t, "time,rate\n0,"+cell, "duration: 1s")
		assert.ErrorContains(t, err, fmt.Sprintf("data:2: %q is not in events a second", cell))
	}
}

func TestAGapKeepsTheRateBeforeIt(t *testing.T) {
	want := []scenario.Step{{At: 10 * second, Rate: 5}, {At: 60 * second, Rate: 7}, {At: 80 * second}}
	for _, data := range []string{
		"time_s,rate\n0,\n10,5\n20,null\n30,NaN\n60,7\n70,undefined\n",
		matrix(`{"metric":{},"values":[[100,"NaN"],[110,"5"],[120,"NaN"],[160,"7"],[170,"NaN"]]}`),
	} {
		s, err := withRates(t, data, "")
		require.NoError(t, err)
		assert.Equal(t, want, s.Phases[0].Series)
	}
}

func TestAColumnPicksOneOfSeveralSeries(t *testing.T) {
	const (
		wide = "time_s,East,West\n0,1,900\n15,,1200.5\n30,3,0\n"
		long = "series,time_s,value\neast,0,1\nwest,0,900\nwest,15,1200.5\neast,15,2\nwest,30,0\n"
	)
	for _, c := range [][2]string{
		{wide, "West"}, {wide, "west"}, {long, "west"},
		{strings.Replace(wide, "West", `"sent{dc=""west""}"`, 1), "dc=west"},
		{matrix(twoSeries), `'{code="200", job="api"}'`}, {matrix(twoSeries), `'{job="api",code="200"}'`},
		{matrix(twoSeries), "code=200"}, {matrix(twoSeries), "200"},
	} {
		s, err := withRates(t, c[0], "column: "+c[1])
		if assert.NoError(t, err) {
			assert.Equal(t, threePoints, s.Phases[0].Series, c[1])
		}
	}
	for _, c := range [][3]string{
		{wide, "", "data:1: there are 2 series; say which with column: East or West"},
		{long, "", "there are 2 series; say which with column: east or west"},
		{wide, "column: Wets", `there is no series "Wets"; did you mean "West"?`},
		{"time_s,a,a\n0,1,2\n", "column: a", `column "a" could mean a or a`},
		{"time_s,a,b\n0,1,\n1,2,\n", "column: b", `there is no series "b"`},
		{matrix(twoSeries), "column: api", `could mean {code="200", job="api"} or {code="500", job="api"}`},
	} {
		_, err := withRates(t, c[0], c[1])
		assert.ErrorContains(t, err, c[2])
	}
}

func TestUnclearRatesNameTheirLineAndCause(t *testing.T) {
	for data, want := range map[string]string{
		"":                                                              "data:1: no header names a time column; start with a line such as time_s,rate",
		"time_s,rate\n":                                                 "data:1: there are no rows",
		"time_s,key\n0,a\n":                                             "data:1: there is no column of rates; add one, or write trace:",
		"time,rate\n0,5\n1,5\n":                                         `data:3: "1" has no unit`,
		"time_s,rate\n0,5\n":                                            "incident.duration: is missing",
		"time_s,rate\n0,\n1,null\n":                                     `"rate" has no values`,
		"time_s,rate\n0,0\n1,0\n":                                       "no event would be published",
		"time_s,rate\n0,5\n1,-5\n":                                      `data:3: "-5" is negative`,
		"time_s,rate\n0,5\n1,+Inf\n":                                    `data:3: "+Inf" is not a rate`,
		"time_s,rate\n0,5\n1,1e9\n":                                     "incident.rates: at 1s: 1000000000 is past the limit",
		"time_s,rate\n0,5\n1,6\n1,7\n":                                  `data:4: two points of "rate" have the same time`,
		"time_s,rate\n0,5\n1,\"1,500\"\n":                               `data:3: the mark in "1,500" could set thousands or decimals apart`,
		"time_s;rate\n0;5\n1;1.500\n":                                   `data:3: the mark in "1.500" could set`,
		"time_s;rate\n0;0,5\n1;1.5\n":                                   `data:3: "1.5" does not mark decimals as the rows above it do`,
		"time_ms,rate\n1772366400,5\n1772366460,5\n":                    "if it is a Unix time in s, name the column time_s",
		"time_s,sent_total\n0,10\n1,20\n2,35\n":                         `"sent_total" is a counter`,
		"time,rate\n2025-03-01 12:00,5\n2026-03-01 12:01,5\n":           "data:3: the series lasts 730 days",
		"time_s,rate\n" + numbered(100_001, "%d,1\n"):                   "more than 100,000 points",
		"series,time_s,value\n" + numbered(10_001, "s%d,0,1\n"):         "more than 10,000 series",
		"time_s,rate\n" + strings.Repeat("\n", 1_100_000):               "more than 1,000,000 rows",
		`{"status":"error","errorType":"bad_data","error":"no such"}`:   `the query failed with "no such"`,
		`{"data":{"resultType":"vector","result":[]}}`:                  "use /api/v1/query_range",
		`{"panels": []}`:                                                "not the answer to a Prometheus range query",
		"{\n\"data\": {\n":                                              "data:2: this is not valid JSON",
		matrix(""):                                                      "the query found no series",
		matrix(`{"values":[[1,"+Inf"]]}`):                               `the value "+Inf" at 1 is not a rate`,
		matrix(`{"values":[[1.7e12,"1"]]}`):                             "is not a Unix time in seconds",
		matrix(strings.Repeat(`{},`, 50_000)):                           "more than 10,000 series",
		matrix(`{"values":[` + numbered(100_001, `[%d,"1"],`) + `[]]}`): "more than 100,000 points",
	} {
		_, err := withRates(t, data, "")
		assert.ErrorContains(t, err, want)
	}
}

func TestSettingsReachTheRatesOfALoadedScenario(t *testing.T) {
	s, err := withRates(t, "time_s,east,west\n0,1,900\n15,2,1200.5\n30,3,0\n", "column: east")
	require.NoError(t, err)

	west := resolved(t, set(t, s, "incident.column", "west", "incident.scale", "1/4")).Phases[0]
	assert.Equal(t, threePoints, west.Series, "read again from beside the scenario")
	assert.Equal(t, 0.25, west.Scale)
	assert.Equal(t, 1.0, resolved(t, s).Phases[0].Scale)

	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("data", []byte("time_s,east\n0,8\n2,9\n"), 0o644))
	assert.Equal(t, 4*second, resolved(t, set(t, s, "incident.rates", "data")).Length(), "read from the working directory")

	for settings, want := range map[[2]string]string{
		{"incident.rate", "5"}:             "incident.rate: cannot go with a series of rates",
		{"incident.ramp_to", "5"}:          "incident.ramp_to: cannot go with a series of rates",
		{"incident.scale", "1e9"}:          "incident.rates: at 0s: 1000000000 is past the limit",
		{"incident.scale", "3e7"}:          "2,700,000,000 events in the run",
		{"incident.rates", "null"}:         "incident.column: picks a series from a file",
		{"incident.rates", "gone"}:         `cannot open "gone"`,
		{"incident.recorded", "[{at: 0}]"}: "incident.rates: cannot go with a trace",
	} {
		_, err := set(t, s, settings[0], settings[1]).Resolve()
		assert.ErrorContains(t, err, want)
	}
}

func TestAReportNamesItsRatesAndOpensWithoutThem(t *testing.T) {
	s, err := withRates(t, "time_s,rate\n0,900\n15,1200.5\n30,0\n", "scale: 2")
	require.NoError(t, err)
	data, err := json.Marshal(resolved(t, s))
	require.NoError(t, err)

	var back scenario.Scenario
	require.NoError(t, json.Unmarshal(data, &back))
	assert.Equal(t, scenario.Phase{Name: "incident", Duration: 45 * second, Control: new(true), Arrivals: scenario.Even, Rates: "data", Scale: 2}, back.Phases[0])

	s.Phases[0] = scenario.Phase{Name: "incident", Series: s.Phases[0].Series, Scale: 2}
	assertRoundTrips(t, s)
}

func TestPointsOfAGraphAreNotTakenForATrace(t *testing.T) {
	points := numbered(121, "%ds,5000\n")
	for _, csv := range []string{
		"\"Time\",\"rate\"\n" + points,
		"Time,rate\n" + strings.Replace(points, "\n7s,5000", "", 1),
		"Time,Sent\n1772366400000,5K req/s\n1772366415000,\n1772366430000,4K req/s\n",
	} {
		_, err := replay(t, csv)
		assert.ErrorContains(t, err, "holds numbers, so they could be rates or single events; for rates, write rates: in place of trace:, and for one event to a row, add an empty key column")
	}
	for _, csv := range []string{
		"time,size,key\n" + points,
		"time,size\n" + numbered(121, "%dms,5000\n"),
		"time,note\n" + numbered(121, "%ds,tick\n"),
		"time\n" + numbered(121, "%ds\n"),
		"time,size\n0s,1\n1s,1\n3s,1\n",
		"time,size\n0s,1\n1s,1\n",
	} {
		s, err := replay(t, csv)
		require.NoError(t, err)
		assert.Len(t, s.Phases[0].Recorded, strings.Count(csv, "\n")-1)
	}
}

func TestATimeInTheWrongUnitIsQuestioned(t *testing.T) {
	for csv, want := range map[string]string{
		"time_ms\n1700000000\n1700000060\n":       "t.csv:2: read in ms, 1700000000 is 19 days after the start, and nothing comes before it; if it is a Unix time in s, name the column time_s",
		"time_ns\n1700000000000\n1700000060000\n": "if it is a Unix time in ms, name the column time_ms",
		"time_s\n1700000000000\n":                 `t.csv:2: "1700000000000" is too far off; if it is a Unix time in ms, name the column time_ms`,
		"time_s\n0\n1680000\n":                    "read in s, the times run for 19 days; if that is the wrong unit, rename the column",
	} {
		_, err := replay(t, csv)
		assert.ErrorContains(t, err, want)
	}
	for _, c := range []struct {
		csv, fields string
		want        time.Duration
	}{
		{"time_s\n0\n1680000\n", "duration: 480h", 480 * time.Hour},
		{"time\n0\n479h59m59s\n", "", 480 * time.Hour},
		{"time_ns\n1700000000\n", "", 2 * second},
		{"timestamp\n1700000000\n1700000060\n", "", 61 * second},
	} {
		s, err := beside(t, c.csv, oneSubscriber+"phases: [{name: p, trace: data, "+c.fields+"}]")
		require.NoError(t, err)
		assert.Equal(t, c.want, resolved(t, s).Length())
	}
}

func metricData(results ...string) string {
	return `{"MetricDataResults": [` + strings.Join(results, ",") + `], "Messages": []}`
}

const sent = `{"Id": "m1", "Label": "orders NumberOfMessagesSent", "StatusCode": "Complete", "Values": [30.0, 600.0, 300.0],
	"Timestamps": ["2026-03-01T12:15:00+00:00", "2026-03-01T12:05:00+00:00", "2026-03-01T12:00:00+00:00"]}`

func TestCountsAreSpreadOverTheirStepAndAMissingOneIsZero(t *testing.T) {
	want := []scenario.Step{{Rate: 1}, {At: 5 * time.Minute, Rate: 2}, {At: 10 * time.Minute}, {At: 15 * time.Minute, Rate: 0.1}, {At: 20 * time.Minute}}
	for _, c := range [][2]string{
		{"time_s,sent\n0,300\n300,600\n900,30\n", "rates_are: counts"},
		{"time_s,sent_count\n0,300\n300,600\n600,\n900,30\n", "rates_are: counts"},
		{metricData(sent), ""},
		{metricData(sent, `{"Id": "m2", "Timestamps": [], "Values": []}`), "column: m1"},
		{metricData(sent, `{"Id": "m2", "Timestamps": [], "Values": []}`), "column: orders NumberOfMessagesSent"},
		{metricData(`{"Id": "m1", "StatusCode": "PartialData", "Timestamps": [1772367300], "Values": [30]}`,
			`{"Id": "m1", "Timestamps": [1772366700.0, 1772366400], "Values": [600, 300]}`), ""},
	} {
		s, err := withRates(t, c[0], c[1])
		require.NoError(t, err, c)
		assert.Equal(t, want, s.Phases[0].Series, c)
		assert.Equal(t, "3 points, as counts of the events in each 5m", s.Phases[0].Reading)
	}

	s, err := withRates(t, metricData(sent), "")
	require.NoError(t, err)
	assert.Equal(t, 300.0, resolved(t, set(t, s, "incident.rates_are", "per_second")).Phases[0].Series[0].Rate)

	for _, c := range [][3]string{
		{"time_s,sent\n0,5 req/s\n60,6 req/s\n", "rates_are: counts", "is a rate, by its unit or its heading"},
		{"time_s,sent\n0,5\n", "rates_are: counts", "give the phase that duration"},
		{strings.Replace(metricData(sent), `"Messages": []`, `"NextToken": "x"`, 1), "", "one page of a longer answer"},
		{strings.Replace(metricData(sent), "NumberOfMessagesSent", "ApproximateNumberOfMessagesVisible", 1), "", "says what waits"},
		{strings.Replace(metricData(sent), "NumberOfMessagesSent", "MessageReadyCount", 1), "", "says what waits"},
		{strings.Replace(metricData(sent), "NumberOfMessagesSent", "IncomingBytes", 1), "", "how large it is"},
		{strings.Replace(metricData(sent), "NumberOfMessagesSent", "MessagesInPerSec", 1), "", "rates_are: per_second"},
		{strings.Replace(metricData(sent), "30.0", "30.25", 1), "", "does not look like counts"},
		{strings.Replace(metricData(sent), `"Messages": []`, `"Messages": [{"Code": "MaxMetricsExceeded"}]`, 1), "", "may not be whole"},
		{strings.Replace(metricData(sent), "30.0, ", "", 1), "", "is not whole"},
		{strings.Replace(metricData(sent), "30.0, ", "null, ", 1), "", "is not whole"},
	} {
		_, err := withRates(t, c[0], c[1])
		assert.ErrorContains(t, err, c[2])
	}
}

func TestASumAddsEachSeriesForAsLongAsItLasts(t *testing.T) {
	want := []scenario.Step{{Rate: 5}, {At: 10 * second, Rate: 12}, {At: 20 * second, Rate: 8}, {At: 30 * second}}
	for _, data := range []string{
		"time_s,old pod,new pod\n0,5,\n10,5,7\n20,,8\n",
		"series,time_s,value\na,0,5\nb,20,8\na,10,5\nb,10,7\n",
		matrix(`{"metric":{"pod":"a"},"values":[[100,"5"],[110,"5"]]},{"metric":{"pod":"b"},"values":[[110,"7"],[120,"8"]]}`),
	} {
		s, err := withRates(t, data, "column: sum")
		require.NoError(t, err)
		assert.Equal(t, want, s.Phases[0].Series)
	}

	s, err := withRates(t, "time_s,Sum,Average\n0,900,1\n15,1200.5,1\n30,0,1\n", "column: sum")
	require.NoError(t, err)
	assert.Equal(t, threePoints, s.Phases[0].Series, "a series of that name comes first")

	_, err = withRates(t, "time_s,a,b,Total\n0,1,2,3\n1,1,2,3\n", "column: sum")
	assert.ErrorContains(t, err, `would count "Total" beside its parts`)
}

func TestACounterIsRefusedHoweverItIsHeaded(t *testing.T) {
	const rising = "\"\n0,10\n1,20\n2,35\n"
	for _, heading := range []string{`{__name__=""x_total""}`, `{__name__=""x_total"", job=""api""}`, "sum(x_total)", "sum by (job) (x_count{a=1})"} {
		_, err := withRates(t, `time_s,"`+heading+rising, "")
		assert.ErrorContains(t, err, "is a counter")
	}
	for _, heading := range []string{"sum(rate(x_total[1m]))", `irate(x_total{job=""api""}[1m])`, "job:x_total:rate5m"} {
		_, err := withRates(t, `time_s,"`+heading+rising, "")
		assert.NoError(t, err)
	}
}
