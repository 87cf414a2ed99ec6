package scenario

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/dustin/go-humanize"
)

// readTraces fills in the arrivals of each phase that names a trace and has none.
func (c *checker) readTraces(s Scenario, open opener) {
	room := maxTraceRows
	for i := range s.Phases {
		p, at := &s.Phases[i], item("phases", i)
		if p.Trace != "" && len(p.Recorded) == 0 {
			ok := c.readFile(at.at("trace"), open, p.Trace, traceFile, func(data []byte) (faults []error) {
				p.Recorded, faults = parseTrace(data, s.loadClasses(), room, p.Duration)
				return faults
			})
			if !ok {
				return
			}
		}
		if room -= len(p.Recorded); room < 0 {
			c.addf(at.at("recorded"), "%v", traceTable.tooLong)
			return
		}
	}
}

var traceTable = tableKind{
	isTime:  isTimeColumn,
	example: "time_ms,class,key",
	tooLong: fmt.Errorf("the traces have more than %s rows in all; cut them down, or describe the load with a rate", humanize.Comma(maxTraceRows)),
}

// parseTrace is given the duration that its phase was written with, if any.
func parseTrace(data []byte, classes []string, room int, duration time.Duration) ([]Arrival, []error) {
	if err := foreign(data); err != nil {
		return nil, []error{err}
	}
	t, err := traceTable.open(data, room)
	if err != nil {
		return nil, []error{err}
	}
	l, err := layoutOf(t.header)
	if err != nil {
		return nil, []error{errorAt(t.above, "%v", err)}
	}

	var arrivals []Arrival
	times := clock{unit: l.unit, decimalComma: t.separator == ';'}
	faults := t.each(func(r row) error {
		at, err := times.read(r.cell(l.time), r.line)
		if err != nil {
			return err
		}
		a := Arrival{At: at, Class: classNamed(r.cell(l.class), classes), Key: strings.Clone(r.cell(l.key))}
		arrivals = append(arrivals, a)
		return checkArrival(a, classes)
	})
	if err := times.doubt(duration); err != nil {
		faults = append(faults, err)
	}
	if len(faults) > 0 {
		return nil, faults
	}
	if l.class < 0 && l.key < 0 {
		if err := mayBeRates(t, l.time, arrivals); err != nil {
			return nil, []error{err}
		}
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
	times := make([]time.Duration, len(arrivals))
	for i, a := range arrivals {
		times[i] = a.At
	}
	slices.Sort(times)
	step, even := usualStep(times)
	if !even || step < time.Second {
		return nil
	}
	columns := t.numericColumns(timeColumn)
	if len(columns) == 0 {
		return nil
	}
	return errorAt(t.above, "the rows are evenly %s apart and %s holds numbers, so they could be rates or single events; for rates, write rates: in place of trace:, and for one event to a row, add an empty key column",
		formatDuration(step), quote(t.header[columns[0]]))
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
			return l, fmt.Errorf("%s and %s are both %s columns; keep one", quote(header[*column]), quote(heading), name)
		} else if ok {
			*column = i
		}
	}
	// Other columns are ignored, so a slip in one of these would go unseen.
	for _, heading := range header {
		for _, name := range []string{"class", "key"} {
			got := folded(heading)
			if *columns[name] < 0 && (got == name+"es" || levenshtein.ComputeDistance(got, name) == 1) {
				return l, fmt.Errorf("the column %s would be ignored; did you mean %q?", quote(heading), name)
			}
		}
	}
	return l, nil
}

// classNamed returns the scenario's own spelling of a class, if it has one.
func classNamed(cell string, classes []string) string {
	if i := slices.Index(classes, cell); i >= 0 {
		return classes[i]
	} else if i := slices.IndexFunc(classes, func(name string) bool { return strings.EqualFold(name, cell) }); i >= 0 {
		return classes[i]
	}
	return cell
}

func checkArrival(a Arrival, classes []string) error {
	if a.Class != "" && !slices.Contains(classes, a.Class) {
		return fmt.Errorf("there is no class %s; %s", quote(a.Class), suggest(a.Class, classes))
	}
	if len(a.Key) > maxKey {
		return fmt.Errorf("the key %s is past the limit of %d bytes; shorten it", quote(a.Key), maxKey)
	}
	if !printable(a.Key) {
		return fmt.Errorf("the key %s has a character that cannot be printed on one line; remove it", quote(a.Key))
	}
	return nil
}
