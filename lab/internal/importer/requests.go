package importer

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

const (
	maxRequests = 5_000_000

	// maxListed is how many arrivals or steps leave a scenario small enough to edit.
	maxListed = 10_000
)

// requests are those of an HTTP load test.
type requests struct {
	times     []time.Duration // since 1970, in any order
	latencies []time.Duration
	failed    int
}

func (r *requests) add(at time.Time) error {
	if at.Year() < 2001 || at.Year() >= 2200 {
		return errors.New("the time is missing or far off; use the file as the tool wrote it")
	}
	if len(r.times) == maxRequests {
		return fmt.Errorf("there are more than %s requests; import a part of the test", humanize.Comma(maxRequests))
	}
	r.times = append(r.times, time.Duration(at.UnixNano()))
	return nil
}

// inWholeSeconds reports whether the file kept no fractions of a second.
func (r requests) inWholeSeconds() bool {
	return !slices.ContainsFunc(r.times, func(at time.Duration) bool { return at%time.Second != 0 })
}

// replay makes one command of each request, of which there must be some.
func (r requests) replay(tool string) Import {
	coarse := r.inWholeSeconds()
	slices.Sort(r.times)
	start := r.times[0]
	for i := range r.times {
		r.times[i] -= start
	}

	var im Import
	phase := scenario.Phase{Name: "replay"}
	if coarse || len(r.times) > maxListed {
		step := (r.times[len(r.times)-1] / maxListed).Truncate(time.Second) + time.Second
		phase.Series = spread(r.times, step)
		im.notef("The %s requests are spread evenly within each %v, so shorter bursts are not carried over.", humanize.Comma(int64(len(r.times))), step)
	} else {
		for _, at := range r.times {
			phase.Recorded = append(phase.Recorded, scenario.Arrival{At: at.Round(time.Microsecond)})
		}
	}

	target := scenario.Subscriber{Name: "target"}
	if len(r.latencies) > 0 {
		slices.Sort(r.latencies)
		target.Service = r.latencies[(len(r.latencies)-1)/2].Round(time.Microsecond)
		target.Workers = mostWithin(r.times, target.Service)
		im.notef("The target's capacity is not in the file. Its service is the median latency, which includes waiting, and it has workers enough never to queue: set both to your own.")
	} else {
		im.notef("The target's capacity is not in the file, and it takes no time here: set its service and workers.")
	}
	if r.failed > 0 {
		im.notef("Failures are not carried over (%s of the requests): set target.fail for them.", humanize.Comma(int64(r.failed)))
	}
	im.notef("URLs, methods, headers and responses are not carried over, nor are thresholds: set slo or expect.")
	im.Scenario = scenario.Scenario{
		Name:        tool,
		Classes:     []scenario.Class{{Name: "request", Kind: scenario.Command}},
		Subscribers: []scenario.Subscriber{target},
		Phases:      []scenario.Phase{phase},
	}
	return im
}

// spread returns the rate in each step of sorted times, and moves them to where
// that rate puts them.
func spread(times []time.Duration, step time.Duration) (series []scenario.Step) {
	for at := time.Duration(0); len(times) > 0 || series[len(series)-1].Rate != 0; at += step {
		n, _ := slices.BinarySearch(times, at+step)
		for i := range n {
			times[i] = at + time.Duration(float64(step)*float64(i)/float64(n))
		}
		times = times[n:]
		if rate := float64(n) / step.Seconds(); at == 0 || rate != series[len(series)-1].Rate {
			series = append(series, scenario.Step{At: at, Rate: rate})
		}
	}
	return series
}

// mostWithin is the most sorted times that fall in any span of a length, with both its ends.
func mostWithin(times []time.Duration, length time.Duration) (most int) {
	first := 0
	for last, at := range times {
		for times[first] < at-length {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}
