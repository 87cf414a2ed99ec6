package scenario

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/dustin/go-humanize"
)

// readTraces fills in the arrivals of each phase that names a trace and has none.
func (c *checker) readTraces(s Scenario, open opener) {
	room := maxTraceRows
	for i, p := range s.Phases {
		at := item("phases", i)
		if p.Trace != "" && len(p.Recorded) == 0 {
			name, data, err := open(p.Trace, traceFile)
			if err != nil {
				c.addf(at.at("trace"), "%v", err)
				continue
			}
			t := traceReader{classes: s.loadClasses(), room: room}
			p.Recorded = t.read(data)
			for _, err := range t.faults {
				c.add(at.at("trace"), c.line(at.at("trace")), inFile(name, err).Error())
			}
			if len(t.faults) > 0 {
				// Reading on would let one large, faulty file be read once for every phase.
				c.distrust(at.at("trace"))
				return
			}
			s.Phases[i] = p
		}
		if room -= len(p.Recorded); room < 0 {
			c.addf(at.at("recorded"), "%v", errTooManyRows)
			return
		}
	}
}

var errTooManyRows = fmt.Errorf("the traces have more than %s rows in all; cut them down, or describe the load with a rate", humanize.Comma(maxTraceRows))

const (
	maxTitleLines  = 20 // above the header
	maxTraceFaults = 10 // a fault in a column tends to repeat on every row
)

type traceReader struct {
	classes []string
	room    int // for rows
	faults  []error

	layout
	clock clock
}

// A layout is what the header of a trace says about its rows.
type layout struct {
	separator        rune
	width            int
	time, class, key int    // columns; class and key are -1 when absent
	unit             string // of times written as bare numbers
}

func (t *traceReader) read(data []byte) []Arrival {
	body, above, err := t.open(data)
	if err != nil {
		t.faults = []error{err}
		return nil
	}

	t.clock = clock{unit: t.unit, decimalComma: t.separator == ';'}
	var arrivals []Arrival
	for rows := newCSV(body, t.separator); len(t.faults) < maxTraceFaults; {
		row, err := rows.Read()
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			t.faults = append(t.faults, errorAt(above+bad.StartLine, "%v; put the cell in quotes, and double the quotes inside it", bad.Err))
			continue
		} else if err == io.EOF {
			break
		}
		if isBlank(row) {
			continue
		}
		line, _ := rows.FieldPos(0)
		if a, err := t.arrival(row, above+line); err == nil {
			arrivals = append(arrivals, a)
		} else {
			t.faults = append(t.faults, errorAt(above+line, "%v", err))
		}
	}
	if len(t.faults) == 0 && len(arrivals) == 0 {
		t.faults = []error{errorAt(above, "there are no rows below this header; add one for each arrival")}
	}
	if err := t.clock.doubt(); err != nil {
		t.faults = append(t.faults, err)
	}
	if len(t.faults) > 0 {
		return nil
	}
	if t.clock.dated {
		start := slices.MinFunc(arrivals, byTime).At
		for i := range arrivals {
			arrivals[i].At -= start
		}
	}
	return arrivals
}

// open checks the size of a trace and reads its header. It returns the text
// below the header, and the number of lines above that text.
func (t *traceReader) open(data []byte) (body string, above int, err error) {
	if max(bytes.Count(data, []byte("\n")), bytes.Count(data, []byte("\r"))) > t.room+maxTitleLines {
		return "", 0, errTooManyRows
	}
	text, err := decodeText(data)
	if err != nil {
		return "", 0, err
	}
	number := 0
	for line := range strings.Lines(text) {
		if number++; Size(len(line)) > maxTraceLine {
			return "", 0, errorAt(number, "the line is past the limit of %v; give each arrival a line of its own", maxTraceLine)
		}
	}
	body, above, err = t.findHeader(text)
	if err == nil && number-above > t.room {
		err = errTooManyRows
	}
	return body, above, err
}

func newCSV(text string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = separator, -1, true
	r.TrimLeadingSpace = separator != '\t' // or it would swallow empty cells
	return r
}

func isBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

// findHeader takes the first line that names a time column for the header.
func (t *traceReader) findHeader(text string) (body string, above int, err error) {
	for body = text; body != "" && above < maxTitleLines; {
		var line string
		line, body, _ = strings.Cut(body, "\n")
		above++
		for _, separator := range ",;\t|" {
			cells, _ := newCSV(line, separator).Read()
			if !slices.ContainsFunc(cells, isTimeColumn) {
				continue
			}
			if t.layout, err = layoutOf(cells, separator); err != nil {
				err = errorAt(above, "%v", err)
			}
			return body, above, err
		}
	}
	return "", 0, errorAt(1, "no header names a time column; start with a line such as time_ms,class,key")
}

var timeHeader = regexp.MustCompile(`^(?:time|timestamp|t|at|offset)(?:[ _(\[-]+(\pL+)[)\]]?)?$`)

// timeColumn reads a heading such as time, time_ms or Time (s).
func timeColumn(heading string) (unit string, ok bool) {
	match := timeHeader.FindStringSubmatch(strings.ToLower(strings.TrimSpace(heading)))
	if match == nil {
		return "", false
	}
	unit, ok = timeUnits[match[1]]
	return unit, ok || match[1] == ""
}

func isTimeColumn(heading string) bool {
	_, ok := timeColumn(heading)
	return ok
}

func layoutOf(header []string, separator rune) (layout, error) {
	l := layout{separator: separator, width: len(header), time: -1, class: -1, key: -1}
	columns := map[string]*int{"time": &l.time, "class": &l.class, "key": &l.key}
	for i, heading := range header {
		name := strings.ToLower(strings.TrimSpace(heading))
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
			got := strings.ToLower(strings.TrimSpace(heading))
			if *columns[name] < 0 && (got == name+"es" || levenshtein.ComputeDistance(got, name) == 1) {
				return l, fmt.Errorf("the column %s would be ignored; did you mean %q?", quote(heading), name)
			}
		}
	}
	return l, nil
}

func (t *traceReader) arrival(row []string, line int) (Arrival, error) {
	if len(row) > t.width && !isBlank(row[t.width:]) {
		return Arrival{}, fmt.Errorf("the row has %d cells and the header %d; write decimals with a point, and quote a cell that holds %q", len(row), t.width, t.separator)
	}
	cell := func(column int) string {
		if column < 0 || column >= len(row) {
			return ""
		}
		return strings.TrimSpace(row[column])
	}
	at, err := t.clock.read(cell(t.time), line)
	if err != nil {
		return Arrival{}, err
	}
	a := Arrival{At: at, Class: cell(t.class), Key: strings.Clone(cell(t.key))}
	if i := slices.Index(t.classes, a.Class); i >= 0 {
		a.Class = t.classes[i]
	} else if i := slices.IndexFunc(t.classes, func(name string) bool { return strings.EqualFold(name, a.Class) }); i >= 0 {
		a.Class = t.classes[i]
	}
	return a, checkArrival(a, t.classes)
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
