package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// maxSize has room for the longest time series that a scenario may ask for.
const maxSize = 2 << 30

var errTooLarge = fmt.Errorf("larger than the limit of %s for a report", counted(maxSize, "bytes"))

// requiredFields are in every report of format 1, even when they are empty.
var requiredFields = []string{"format", "verdict", "clock", "ending", "scenario", "checks", "phases", "total", "conservation", "transitions", "windows"}

// Load reads a saved report from a file, as [Read] does.
func Load(path string) (*Report, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.Size() > maxSize {
		return nil, fmt.Errorf("%s: %w", path, errTooLarge)
	}
	r, err := Read(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

// Read reads a report that [Report.WriteJSON] wrote, of at most 2 GiB, in UTF-8
// or in UTF-16 with a byte-order mark. It ignores fields that it does not know.
// It checks the report's shape; [Report.Verify] checks that it tells the truth.
func Read(in io.Reader) (*Report, error) {
	bounded := &io.LimitedReader{R: in, N: maxSize + 1}
	d := newSource(input.NewReader(bounded))
	r, err := decode(d)
	var syntax *json.SyntaxError
	switch {
	case bounded.N == 0:
		return nil, errTooLarge
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("the report is cut short: the file ends in the middle of its JSON")
	case errors.As(err, &syntax):
		return nil, fmt.Errorf("line %d: not valid JSON: %w", d.syntaxLine(), err)
	case err != nil:
		return nil, err
	}
	if err := r.checkShape(); err != nil {
		return nil, err
	}
	return r, nil
}

// decode takes the windows one at a time, so that their text is never held whole.
func decode(d *source) (*Report, error) {
	var syntax *json.SyntaxError
	switch token, err := d.Token(); {
	case err == io.EOF:
		return nil, errors.New("empty, so not a report; save one with --json FILE")
	case err != nil && !errors.As(err, &syntax):
		return nil, err
	case token != json.Delim('{'):
		return nil, errors.New("not a JSON report; save one with --json FILE")
	}
	r := &Report{}
	seen := map[string]bool{}
	for d.More() {
		token, err := d.Token()
		if err != nil {
			return nil, err
		}
		name, _ := token.(string)
		if seen[name] {
			return nil, fmt.Errorf("line %d: the field %s is given twice", d.line(), layout.Name(name))
		}
		seen[name] = true
		if err := r.decodeField(d, name); err != nil {
			return nil, err
		}
		if r.Format > Format {
			return nil, fmt.Errorf("the report has format %d, and this release reads format %d; use a newer pressure", r.Format, Format)
		}
	}
	if _, err := d.Token(); err != nil {
		return nil, err
	}
	if _, err := d.Token(); err != io.EOF {
		return nil, errors.New("something follows the end of the report; a file holds one report")
	}
	if missing, ok := list.Find(requiredFields, func(name string) bool { return !seen[name] }); ok {
		return nil, fmt.Errorf("the field %s is missing, so this is not a whole report; save one with --json FILE", missing)
	}
	return r, nil
}

func (r *Report) decodeField(d *source, name string) error {
	if name == "windows" {
		return r.decodeWindows(d)
	}
	var value json.RawMessage
	if err := d.Decode(&value); err != nil {
		return err
	}
	if name == "scenario" { // which has rules of its own, for null too
		if err := json.Unmarshal(value, &r.Scenario); err != nil {
			return fmt.Errorf("in scenario, from line %d: %w", d.line()-linesIn(value), err)
		}
		return nil
	}
	key, _ := json.Marshal(name)
	return d.unmarshal(fmt.Appendf(nil, "{%s:%s}", key, value), r)
}

func (r *Report) decodeWindows(d *source) error {
	switch token, err := d.Token(); {
	case err != nil || token == nil:
		return err
	case token != json.Delim('['):
		return errors.New("the field windows is not a list")
	}
	for d.More() {
		var text json.RawMessage
		if err := d.Decode(&text); err != nil {
			return err
		}
		var w Window
		if err := d.unmarshal(text, &w); err != nil {
			return err
		}
		if w.End <= 0 && w.Subscribers == nil {
			return fmt.Errorf("line %d: window %d is empty", d.line(), len(r.Windows)+1)
		}
		r.Windows = append(r.Windows, w)
	}
	_, err := d.Token()
	return err
}

func (r *Report) checkShape() error {
	members := list.Sum(r.Scenario.Subscribers, func(s scenario.Subscriber) int64 { return int64(max(1, s.Count)) })
	switch {
	case r.Format < 1:
		return fmt.Errorf("there is no report format %d", r.Format)
	case r.Verdict.severity() < 0:
		return fmt.Errorf("the verdict %q is none of pass, fail and inconclusive", r.Verdict)
	case r.Clock != Real && r.Clock != Sim:
		return fmt.Errorf("the clock %q is neither real nor sim", r.Clock)
	case !slices.Contains([]Reason{Finished, DrainExpired, Interrupted, Paused, NoProgress, MemoryLimit, WorkerDied}, r.Ending.Reason):
		return fmt.Errorf("%q is no reason for a run to end", r.Ending.Reason)
	case members == 0 || len(r.Scenario.Phases) == 0:
		return errors.New("the report's scenario lacks its subscribers or its phases")
	case members > int64(len(r.Conservation)): // which also bounds the work that a count can ask for
		return fmt.Errorf("the conservation table has %s for %s", counted(int64(len(r.Conservation)), "rows"), counted(members, "subscribers"))
	}
	return nil
}
