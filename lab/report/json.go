package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
)

// WriteJSON writes the report in the form that [Read] takes. The windows, which
// are most of a long report, come last and one to a line; the rest is indented.
func (r *Report) WriteJSON(w io.Writer) error {
	head := struct {
		Report
		Windows *struct{} `json:"windows,omitempty"` // hides the report's own
	}{Report: *r}
	head.Format = Format
	head.Checks, head.Phases = listed(r.Checks), listed(r.Phases)
	head.Conservation, head.Transitions = listed(r.Conservation), listed(r.Transitions)
	text, err := json.MarshalIndent(head, "", "  ")
	if err != nil {
		return fmt.Errorf("encode the report: %w", err)
	}

	out := bufio.NewWriter(w)
	out.Write(bytes.TrimSuffix(text, []byte("\n}")))
	out.WriteString(",\n  \"windows\": [")
	for i, window := range r.Windows {
		if text, err = json.Marshal(window); err != nil {
			return fmt.Errorf("encode the report: %w", err)
		}
		if i > 0 {
			out.WriteByte(',')
		}
		out.WriteString("\n    ")
		out.Write(text)
	}
	out.WriteString("\n  ]\n}\n")
	return out.Flush()
}

// listed makes an empty list read [] rather than null.
func listed[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
