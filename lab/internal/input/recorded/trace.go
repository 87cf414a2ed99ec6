package recorded

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/dustin/go-humanize"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/internal/list"
)

var ErrTooManyArrivals = fmt.Errorf("the traces have more than %s rows in all; cut them down, or describe the load with a rate", humanize.Comma(MaxRows))

// Arrival is one row of a trace.
type Arrival struct {
	At    time.Duration `yaml:"at"` // since the phase's start
	Class string        `yaml:"class,omitempty"`
	Key   string        `yaml:"key,omitempty"`
}

// Trace reads up to room arrivals, each of which admit may correct or refuse. It is
// given the duration that their phase was written with, if any.
func Trace(text string, room int, duration time.Duration, admit func(*Arrival) error) ([]Arrival, error) {
	if err := input.Foreign(text); err != nil {
		return nil, err
	}
	t, err := openTable(text, isTimeColumn, "a time column; start with a line such as time_ms,class,key", room, ErrTooManyArrivals)
	if err != nil {
		return nil, err
	}
	l, err := layoutOf(t.Header.Cells)
	if err != nil {
		return nil, input.ErrorAt(t.Header.Line, "%v", err)
	}

	var arrivals []Arrival
	times := clock{unit: l.unit, decimalComma: t.Separator == ';'}
	errs := t.each(func(r input.Row) error {
		at, err := times.read(r.Cell(l.time), r.Line)
		if err != nil {
			return err
		}
		arrivals = append(arrivals, Arrival{at, r.Cell(l.class), strings.Clone(r.Cell(l.key))})
		return admit(&arrivals[len(arrivals)-1])
	})
	err = errors.Join(append(errs, times.doubt(duration))...)
	if err == nil && l.class < 0 && l.key < 0 {
		err = mayBeRates(t, l.time, arrivals)
	}
	if err != nil {
		return nil, err
	}
	if times.dated {
		for i := range arrivals {
			arrivals[i].At -= times.first
		}
	}
	return arrivals, nil
}

// mayBeRates refuses what looks like a graph's points: read as arrivals, an hour
// of overload would be a few hundred events, and pass.
func mayBeRates(t table, timeColumn int, arrivals []Arrival) error {
	times := list.Map(arrivals, func(a Arrival) time.Duration { return a.At })
	slices.Sort(times)
	step, even := usualStep(times)
	if !even || step < time.Second {
		return nil
	}
	columns := t.numericColumns(timeColumn)
	if len(columns) == 0 {
		return nil
	}
	return input.ErrorAt(t.Header.Line, "the rows are evenly %s apart and %s holds numbers, so they could be rates or single events; for rates, write rates: in place of trace:, and for one event to a row, add an empty key column",
		input.FormatDuration(step), input.Quote(t.Header.Cells[columns[0]]))
}

// A layout is what the header of a trace says about its rows.
type layout struct {
	time, class, key int    // columns; class and key are -1 when absent
	unit             string // of times written as bare numbers
}

func layoutOf(header []string) (layout, error) {
	l := layout{time: -1, class: -1, key: -1}
	columns := map[string]*int{"time": &l.time, "class": &l.class, "key": &l.key}
	for i, heading := range header {
		name := folded(heading)
		if unit, ok := timeColumn(name); ok {
			name, l.unit = "time", unit
		}
		if column, ok := columns[name]; ok && *column >= 0 {
			return l, fmt.Errorf("%s and %s are both %s columns; keep one", input.Quote(header[*column]), input.Quote(heading), name)
		} else if ok {
			*column = i
		}
	}
	// Other columns are ignored, so a slip in one of these would go unseen.
	for _, heading := range header {
		for _, name := range []string{"class", "key"} {
			got := folded(heading)
			if *columns[name] < 0 && (got == name+"es" || levenshtein.ComputeDistance(got, name) == 1) {
				return l, fmt.Errorf("the column %s would be ignored; did you mean %q?", input.Quote(heading), name)
			}
		}
	}
	return l, nil
}
