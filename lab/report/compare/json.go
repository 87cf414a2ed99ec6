package compare

import (
	"encoding/json"
	"io"

	"github.com/pressurelab/pressurelab/lab/report"
)

// The saved form is kept apart from the Go types, since scripts rely on its keys.
type (
	savedComparison struct {
		Verdict    report.Verdict    `json:"verdict"`
		Headline   Headline          `json:"headline"`
		OldVerdict report.Verdict    `json:"old_verdict"`
		NewVerdict report.Verdict    `json:"new_verdict"`
		Unmatched  bool              `json:"unmatched,omitempty"`
		Scenario   []savedDifference `json:"scenario"`
		Machine    []savedDifference `json:"machine"`
		Checks     []savedCheck      `json:"checks"`
		Moves      []savedMove       `json:"moves"`
	}
	savedDifference struct {
		Path string `json:"path"`
		Old  string `json:"old"`
		New  string `json:"new"`
	}
	savedCheck struct {
		Name     string         `json:"name"`
		Verdict  report.Verdict `json:"verdict"`
		Missing  bool           `json:"missing,omitempty"`
		Loosened bool           `json:"loosened,omitempty"`
		Eased    string         `json:"eased,omitempty"`
		Old      report.Check   `json:"old,omitzero"`
		New      report.Check   `json:"new,omitzero"`
	}
	savedMove struct {
		Phase      string   `json:"phase,omitempty"`
		Settled    bool     `json:"settled,omitempty"`
		Subscriber string   `json:"subscriber,omitempty"`
		Part       string   `json:"part,omitempty"`
		Figure     Figure   `json:"figure"`
		Unit       string   `json:"unit"`
		Old        *float64 `json:"old"` // null for never
		New        *float64 `json:"new"`
		Regressed  bool     `json:"regressed"`
		Cost       bool     `json:"cost,omitempty"`
	}
)

// WriteJSON writes the whole comparison, with every move however small.
func (c *Comparison) WriteJSON(w io.Writer) error {
	difference := func(d Difference) savedDifference { return savedDifference(d) }
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	return out.Encode(savedComparison{
		Verdict: c.Verdict(), Headline: c.Headline(), OldVerdict: c.OldVerdict, NewVerdict: c.NewVerdict, Unmatched: c.Unmatched,
		Scenario: each(c.Scenario, difference),
		Machine:  each(c.Machine, difference),
		Checks: each(c.Checks, func(c CheckChange) savedCheck {
			return savedCheck{c.Name, c.Verdict(), c.Missing(), c.Loosened, c.Eased, c.Old, c.New}
		}),
		Moves: each(c.Moves, func(m Move) savedMove {
			return savedMove{m.Phase, m.Settled, m.Subscriber, m.Part, m.Figure, m.Figure.unit(), finite(m.Old), finite(m.New), m.Regressed, m.Cost}
		}),
	})
}

func finite(value float64) *float64 {
	if never(value) {
		return nil
	}
	return &value
}

func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
