package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net/url"
	"regexp"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
)

// WriteBenchmark writes a result for each subscriber and phase in Go's benchmark
// format. Append several runs to one file, and benchstat compares it with
// another. Of a subscriber's copies it gives the one that fared worst.
func (r *Report) WriteBenchmark(w io.Writer) error {
	v, out := newView(r), bufio.NewWriter(w)
	// benchstat compares only results whose configuration is the same, so the
	// bus and the settings, which are what one varies, are left out.
	procs := 1
	if e := r.Environment; e != nil {
		fmt.Fprintf(out, "goos: %s\ngoarch: %s\ncpu: %s\n", layout.Text(e.OS), layout.Text(e.Arch), layout.Text(e.CPUModel))
		procs = max(1, e.GOMAXPROCS)
	}
	fmt.Fprintf(out, "scenario: %s\nUnit completed/s better=higher\n", layout.Text(cmp.Or(r.Scenario.Name, "unnamed")))
	for _, g := range v.fold() {
		for _, s := range v.spans() {
			worst, stats, ok := g.worstIn(s)
			if !ok {
				continue
			}
			name := "BenchmarkRun/subscriber=" + benchmarkName(g[0].Group)
			if !s.whole {
				name = "BenchmarkPhase/subscriber=" + benchmarkName(g[0].Group) + "/phase=" + benchmarkName(s.Name)
			}
			rate := s.Rate(stats.Completed)
			if s.whole { // another subscriber may make the drain longer
				loaded := Phase{End: min(s.End, ToMillis(r.Scenario.Length()))}
				rate = loaded.Rate(list.Sum(r.Phases, func(p Phase) int64 { return p.Subscribers[worst].Completed }))
			}
			// The suffix is always there, or a name that ends in "-2" would be taken for it.
			fmt.Fprintf(out, "%s-%d\t1\t%.2f completed/s", name, procs, rate)
			if age := stats.AgeEnd; age.Count > 0 {
				fmt.Fprintf(out, "\t%d age-p50-ns\t%d age-p99-ns", age.P50.Duration(), age.P99.Duration())
			}
			fmt.Fprintf(out, "\t%d staleness-ns\t%d queue-max\t%d shed\t%d lost\n", stats.StalenessMax.Duration(), stats.QueueMax,
				stats.Replaced+stats.Sampled+stats.Stale+stats.Rejected, stats.Failed+stats.Dropped+stats.Unaccounted)
		}
	}
	return out.Flush()
}

// benchmarkName escapes what would end a benchmark's name or one of its parts.
func benchmarkName(name string) string { return endsAName.ReplaceAllStringFunc(name, url.PathEscape) }

// endsAName matches a slash, a percent sign, and all but letters, marks, numbers, punctuation and symbols.
var endsAName = regexp.MustCompile(`[/%]|[^\pL\pM\pN\pP\pS]`)
