package importer

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

// k6Counts are the metrics that have one sample for each thing sent. The first that
// a file has is taken for its load.
var k6Counts = []struct{ count, latency string }{
	{"http_reqs", "http_req_duration"},
	{"http_req_duration", "http_req_duration"},
	{"grpc_req_duration", "grpc_req_duration"},
	{"ws_msgs_sent", ""},
	{"iterations", ""},
}

// k6Samples holds what matters of a test's output.
type k6Samples struct {
	byMetric        map[string]*requests
	failed, dropped float64
}

func readK6(file File) (_ Import, err error) {
	k := k6Samples{byMetric: map[string]*requests{}}
	for _, m := range k6Counts {
		k.byMetric[m.count] = new(requests)
	}
	if in := newRecords(file); in.isJSON() {
		err = eachObject(in, k.addObject)
	} else {
		err = k.addRows(in)
	}
	if err != nil {
		return Import{}, err
	}
	return k.replay()
}

type k6Object struct {
	Type, Metric string
	Data         struct {
		Time  time.Time
		Value float64
	}
}

func (k *k6Samples) addObject(o k6Object) error {
	switch o.Type {
	case "Point":
		return k.add(o.Metric, o.Data.Time, o.Data.Value)
	case "Metric", "":
		return nil
	}
	return notAsWritten(o.Type, "Point or Metric")
}

func (k *k6Samples) addRows(in *records) error {
	var columns []int // of the name, the time and the value
	return eachRow(in, func(cells []string) bool { return k6Columns(cells) != nil }, func(r input.Row) error {
		if found := k6Columns(r.Cells); found != nil {
			columns = found // again, where files were joined
			return nil
		} else if len(r.Cells) <= slices.Max(columns) {
			return errors.New("the row is cut short; remove it")
		}
		at, err := k6Time(r.Cell(columns[1]))
		if err != nil {
			return err
		}
		value, err := strconv.ParseFloat(r.Cell(columns[2]), 64)
		if err != nil {
			return notAsWritten(r.Cell(columns[2]), "a number")
		}
		return k.add(strings.ToLower(r.Cell(columns[0])), at, value)
	})
}

// k6Columns is nil unless a row is the header.
func k6Columns(cells []string) (columns []int) {
	for _, heading := range []string{"metric_name", "timestamp", "metric_value"} {
		i := slices.IndexFunc(cells, func(cell string) bool { return strings.EqualFold(strings.TrimSpace(cell), heading) })
		if i < 0 {
			return nil
		}
		columns = append(columns, i)
	}
	return columns
}

// k6Time reads each of the formats of K6_CSV_TIME_FORMAT. The digits of a Unix time tell its unit.
func k6Time(cell string) (time.Time, error) {
	unit := map[int]time.Duration{10: time.Second, 13: time.Millisecond, 16: time.Microsecond, 19: time.Nanosecond}[len(cell)]
	if n, err := strconv.ParseInt(cell, 10, 64); err == nil && unit != 0 {
		perSecond := int64(time.Second / unit)
		return time.Unix(n/perSecond, n%perSecond*int64(unit)), nil
	}
	at, err := time.Parse(time.RFC3339, cell)
	if err != nil {
		return at, notAsWritten(cell, "a Unix time or an RFC 3339 date")
	}
	return at, nil
}

func (k *k6Samples) add(metric string, at time.Time, value float64) error {
	switch metric {
	case "http_req_failed":
		k.failed += value
	case "dropped_iterations":
		k.dropped += value
	}
	samples := k.byMetric[metric]
	switch {
	case samples == nil:
		return nil
	case !strings.HasSuffix(metric, "_duration") && value != 1:
		return errors.New(metric + " counts other than 1, as if samples had been added up; use the file as k6 wrote it")
	case !strings.HasSuffix(metric, "_duration"):
	case value >= 0 && value < float64(maxLatency.Milliseconds()):
		samples.latencies = append(samples.latencies, time.Duration(value*float64(time.Millisecond)))
	default:
		return notAsWritten(strconv.FormatFloat(value, 'g', -1, 64), "a latency")
	}
	return samples.add(at)
}

const maxLatency = 24 * time.Hour

func (k *k6Samples) replay() (Import, error) {
	for i, m := range k6Counts {
		sent := *k.byMetric[m.count]
		if len(sent.times) == 0 {
			continue
		}
		if timed := k.byMetric[m.latency]; timed != nil {
			sent.latencies = timed.latencies
			if len(timed.times) == len(sent.times) && !timed.inWholeSeconds() {
				// A sample has the time at which its request ended.
				for i, end := range timed.times {
					sent.times[i] = end - timed.latencies[i]
				}
			}
		}
		sent.failed = int(k.failed)
		im := sent.replay("k6")
		k.noteLeftOut(&im, i)
		return im, nil
	}
	return Import{}, errors.New("it has no samples of http_reqs or iterations; use what k6 run --out csv=FILE or --out json=FILE writes, not a summary")
}

func (k *k6Samples) noteLeftOut(im *Import, counted int) {
	im.notef("Each sample of %s is one event. Other metrics, tags and the size of requests are not carried over.", k6Counts[counted].count)
	if k.dropped > 0 {
		im.notef("k6 dropped iterations (%s), so the load is less than its script asked for.", humanize.Comma(int64(k.dropped)))
	}
	im.notef("Unless the script used an arrival-rate executor, k6 slowed down when the target did, and this load does too.")
}
