package schedule

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/pressurelab/pressurelab/lab/internal/input"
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
				sub.Name, input.Rounded(sub.MeanService()), input.Rounded(q.At(0)), input.Rounded(q.At(0.5)), input.Rounded(q.At(0.99)), input.Rounded(q.At(1))))
		}
	}
	return notes
}
