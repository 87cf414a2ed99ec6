package compare

import (
	"encoding/json"
	"io"

	"github.com/pressurelab/pressurelab/lab/report"
)

// WriteJSON writes the whole comparison, with every move however small.
func (c *Comparison) WriteJSON(w io.Writer) error {
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	return out.Encode(struct {
		Verdict  report.Verdict `json:"verdict"`
		Headline Headline       `json:"headline"`
		*Comparison
	}{c.Verdict(), c.Headline(), c})
}

// MarshalJSON adds what the change comes to.
func (c CheckChange) MarshalJSON() ([]byte, error) {
	type fields CheckChange
	return json.Marshal(struct {
		fields
		Verdict report.Verdict `json:"verdict"`
		Missing bool           `json:"missing,omitempty"`
	}{fields(c), c.Verdict(), c.missing()})
}

// MarshalJSON adds the unit, and writes null for never.
func (m Move) MarshalJSON() ([]byte, error) {
	type fields Move
	return json.Marshal(struct {
		fields
		Unit string   `json:"unit"`
		Old  *float64 `json:"old"`
		New  *float64 `json:"new"`
	}{fields(m), m.Figure.unit(), finite(m.Old), finite(m.New)})
}

func finite(value float64) *float64 {
	if never(value) {
		return nil
	}
	return &value
}
