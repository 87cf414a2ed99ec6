package schedule

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

// Notes says how the scenario's files were read, since a graph in the wrong unit gives a run that looks sound.
func (p *Plan) Notes() (notes []string) {
	for _, phase := range p.Phases {
		if phase.Rates != "" && phase.Reading != "" {
			notes = append(notes, fmt.Sprintf("phase %q read %q as %s: %s events in all",
				phase.Name, phase.Rates, phase.Reading, humanize.Comma(int64(phase.Events))))
		}
	}
	for _, sub := range p.Scenario.Subscribers {
		if q := sub.MeasuredService(); q != nil {
			notes = append(notes, fmt.Sprintf("a handling by %q has a mean of %v, which follows from min %v, p50 %v, p99 %v and max %v",
				sub.Name, rounded(sub.MeanService()), rounded(q.At(0)), rounded(q.At(0.5)), rounded(q.At(0.99)), rounded(q.At(1))))
		}
	}
	return notes
}

// rounded keeps three digits.
func rounded(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}
