package scenario_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

func withServiceFile(t *testing.T, data, fields string) (scenario.Subscriber, error) {
	t.Helper()
	s, err := beside(t, data, onePhase+"subscribers: [{name: w, service_file: data, "+fields+"}]")
	if err != nil {
		return scenario.Subscriber{}, err
	}
	return resolved(t, s).Subscribers[0], nil
}

func TestTimesAreLogLinearBetweenPercentiles(t *testing.T) {
	const ms = time.Millisecond
	sub := scenario.Subscriber{ServicePercentiles: &scenario.Percentiles{P50: 10 * ms, P90: 40 * ms}}
	for share, want := range map[float64]time.Duration{0: 5 * ms, 0.5: 10 * ms, 0.7: 20 * ms, 0.9: 40 * ms, 1: 80 * ms} {
		assert.Equal(t, want, sub.MeasuredService().At(share))
	}
	assert.InEpsilon(t, (0.5*5+0.4*15+0.1*40)/math.Ln2, float64(sub.MeanService())/float64(ms), 1e-6)
}

const metrics = `# HELP handler_seconds How long a handling took.
# TYPE handler_seconds histogram
handler_seconds_bucket{queue="a",le="0.01"} 100
handler_seconds_bucket{queue="a",le="0.05"} 400
handler_seconds_bucket{queue="a",le="0.25"} 500
handler_seconds_bucket{queue="a",le="+Inf"} 500
handler_seconds_bucket{queue="b",le="0.01"} 100
handler_seconds_bucket{queue="b",le="0.05"} 400
handler_seconds_bucket{queue="b",le="0.25"} 500
handler_seconds_bucket{queue="b",le="+Inf"} 500
payload_bytes_bucket{le="+Inf"} 7
`

func TestAHistogramGivesThePercentilesThatPrometheusWould(t *testing.T) {
	var instant, ranged []string
	for le, n := range map[string]string{"0.01": "0.2", "0.05": "0.8", "0.25": "1", "+Inf": "1"} {
		instant = append(instant, fmt.Sprintf(`{"metric":{"le":%q},"value":[1,%q]}`, le, n))
		ranged = append(ranged, fmt.Sprintf(`{"metric":{"le":%q},"values":[[1,%q],[2,"NaN"],[3,%[2]q]]}`, le, n))
	}
	for _, c := range [][2]string{
		{metrics, ""},
		{utf16(t, strings.ReplaceAll(metrics, "\n", "\r\n")), "service_column: queue=a"},
		{metrics + `other_seconds_bucket{le="+Inf"} 7`, "service_column: handler_seconds"},
		{strings.NewReplacer("_seconds", "_milliseconds", "0.01", "10", "0.05", "50", "0.25", "250").Replace(metrics), ""},
		{`{"data":{"resultType":"vector","result":[` + strings.Join(instant, ",") + `]}}`, ""},
		{matrix(strings.Join(ranged, ",")), ""},
	} {
		sub, err := withServiceFile(t, c[0], c[1])
		require.NoError(t, err, c)
		for share, want := range map[float64]float64{0.5: 0.03, 0.95: 0.2, 0.99: 0.24, 1: 0.25} {
			assert.InEpsilon(t, want, sub.MeasuredService().At(share).Seconds(), 1e-6, c)
		}
	}
}

func TestAHistogramIsNeverQuickerThanItsSumSays(t *testing.T) {
	const text = `h_seconds_bucket{le="0.5"} 0
h_seconds_bucket{le="1"} %d
h_seconds_bucket{le="+Inf"} 100
h_seconds_sum %v
gc_seconds_sum 7000`
	for name, c := range map[string]struct {
		bounded   int
		sum, mean float64
	}{
		"most are near the top of their bucket": {100, 95, 0.95},
		"a few lie far past the last bound":     {96, 450, 4.5},
		"a few lie just past it":                {96, 90, 0.9},
		"a lower sum changes nothing":           {100, 55, 0.75},
	} {
		sub, err := withServiceFile(t, fmt.Sprintf(text, c.bounded, c.sum), "")
		require.NoError(t, err, name)
		assert.InEpsilon(t, c.mean, sub.MeanService().Seconds(), 0.03, name)
		assert.LessOrEqual(t, sub.MeasuredService().At(0.95).Seconds(), 1.0, name)
	}
}

func TestAColumnOfDurationsKeepsTheMeanOfAQuickPathAndASlowOne(t *testing.T) {
	rows := func(quick, slow string) string {
		return strings.Repeat(quick+"\n", 550) + strings.Repeat(slow+"\n", 450)
	}
	for _, c := range [][2]string{
		{"duration_ms\n" + rows("1.5", "1000"), ""},
		{"Handler times\n\nid;Latency (s)\n" + rows("7;0,0015", "8;1"), ""},
		{"time_s,took\n" + rows("5,1.5 ms", "6,1s"), ""},
		{"wait_ms,work_ms\n" + rows("9,1.5", "9,1000"), "service_column: work_ms"},
		{rows("1.5ms", "1s"), ""},
	} {
		sub, err := withServiceFile(t, c[0], c[1])
		require.NoError(t, err, c[0][:20])
		assert.Equal(t, 1500*time.Microsecond, sub.MeasuredService().At(0.5))
		assert.InEpsilon(t, 0.45, sub.MeanService().Seconds(), 0.02)
	}
}

func TestUnclearServiceTimesNameTheirCause(t *testing.T) {
	for data, want := range map[string]string{
		"12\n15\n":                                    "no header names a column of durations",
		"duration\n12\n":                              `data:2: "12" has no unit`,
		"id,duration_ms\n1,5\nTotal,5\n":              `data:3: the row "Total" sums up the others`,
		"// saved\n" + matrix(""):                     "data:1: this is not valid JSON",
		"duration_ms\n-1\n":                           "data:2: -1ms is negative",
		"duration_ms\n1,5\n":                          "data:2: the row has 2 cells",
		"wait_ms,work_ms\n1,2\n":                      "say which with service_column: wait_ms or work_ms",
		`x_seconds{quantile="0.5"} 0.1`:               "write a summary's quantiles as service_percentiles",
		`{"panels": []}`:                              "not the answer to a Prometheus query",
		metrics + `other_seconds_bucket{le="+Inf"} 7`: "say which with service_column: handler_seconds or other_seconds",
		strings.ReplaceAll(metrics, `+Inf"} 500`, `+Inf"} 1000`):   "50% of the handlings took longer than the last bound",
		strings.ReplaceAll(metrics, `0.05"} 400`, `0.05"} 4`):      "fewer observations than the one below it",
		strings.Replace(metrics, `0.05"} 400`, `0.06"} 400`, 1):    "have different buckets",
		strings.Replace(metrics, `0.05"} 400`, `0.05"} plenty`, 1): `data:4: "plenty" up to "0.05"`,
	} {
		_, err := withServiceFile(t, data, "")
		assert.ErrorContains(t, err, want)
	}
}

func TestTheFieldsOfProductionAreHeldToOneAnother(t *testing.T) {
	base, err := scenario.Parse("s", []byte(`
resources: [{name: db, slots: 8, slowdown: {8: 1, 16: 3}}]
subscribers: [{name: w, uses: db, autoscale: {max: 9, backlog_per_member: 5}, faults: [{at: 0s, deploy: {}}]}, {name: plain}]
phases: [{name: p, duration: 1s, rate: 1}]`))
	require.NoError(t, err)
	assertRoundTrips(t, resolved(t, set(t, base, "db.slowdown.32", "10x", "w.autoscale.behavior", "{}", "w.grace", "0s", "w.autoscale.min", "0")))
	assert.Equal(t, 4, resolved(t, set(t, resolved(t, base), "w.autoscale.min", "4")).Subscribers[0].Members, "it still starts at its minimum")

	for setting, want := range map[string]string{
		"w.autoscale.min=10":                                  "10 is above the max of 9",
		"w.autoscale.max=1001":                                "past the limit of 1,000",
		"w.autoscale.backlog_per_member=null":                 "backlog_per_member: is missing",
		"w.autoscale.backlog=5":                               "cannot go with backlog_per_member",
		"w.autoscale.period=1ms":                              "is too short",
		"w.autoscale.behavior.scale_up.policies=[{value: 1}]": "use pods or percent",
		"p.set={w.members: 2}":                                "is for the autoscaler to decide",
		"w.faults.1.members=[1]":                              "cannot go with a deploy",
		"w.faults.1.crash=1s":                                 "is both a crash and a deploy",
		"plain.start_up=1s":                                   "is for members that come and go",
		"plain.faults=[{at: 0s, deploy: {}}]":                 "is for members that come and go",
		"w.service_percentiles={p99: 1s}":                     "needs two or more times",
		"w.service_percentiles={p50: 15s, p99: 250ms}":        "99% within 250ms cannot follow 50% within 15s",
		"db.slots=null":                                       "or give it a rate",
		"db.slowdown.0=2":                                     "start from 1",
		"w.consume={kind: log, fifo: true}":                   "is for a queue",
		"command.delay=1s":                                    "add from",
		"expect.w.over=5m":                                    "add that beside it",
		"expect.w/command.held_bytes=1MB":                     "under the subscriber's name alone",
	} {
		path, value, _ := strings.Cut(setting, "=")
		_, err := set(t, base, path, value).Resolve()
		assert.ErrorContains(t, err, want, setting)
	}
	assert.ErrorContains(t, base.Set("db.slowdown.many", "2"), "is not a whole number")
	assert.ErrorContains(t, base.Set("w.rate_limit", "0"), "cannot be zero")
}
