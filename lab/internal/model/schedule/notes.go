package schedule

import (
	"fmt"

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
	return notes
}
