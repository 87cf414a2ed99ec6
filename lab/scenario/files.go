package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/internal/input/recorded"
)

// A fileKind is what a scenario may name beside itself.
type fileKind struct {
	name  string
	limit Size
}

var (
	traceFile   = fileKind{"trace", maxTraceSize}
	ratesFile   = fileKind{"file of rates", maxTraceSize}
	serviceFile = fileKind{"file of service times", maxTraceSize}
	bodyFile    = fileKind{"body", maxBodySize}
)

// An opener returns the bytes of a file that a scenario names, and the name by
// which to report its errors.
type opener func(file string, kind fileKind) (name string, data []byte, err error)

// readFile hands the text of the file that a place names to parse, and records its errors.
func (c *checker) readFile(at place, file string, kind fileKind, parse func(text string) error) {
	if slices.Contains(c.refused, kind) {
		return
	}
	name, data, err := c.open(file, kind)
	if !c.Check(at, err) {
		return
	}
	text, err := input.Text(data)
	if err == nil {
		err = parse(text)
	}
	for _, each := range input.Split(err) {
		c.Add(at, c.Line(at), input.InFile(name, each).Error())
		c.Distrust(at)
		c.refused = append(c.refused, kind)
	}
}

func pathIn(dir, file string) string {
	// A scenario written on Windows names its files with backslashes.
	path := filepath.FromSlash(strings.ReplaceAll(file, `\`, "/"))
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func filesIn(dir string) opener {
	return func(file string, kind fileKind) (string, []byte, error) {
		path := pathIn(dir, file)
		switch info, err := os.Stat(path); {
		case err != nil:
			return path, nil, fmt.Errorf("cannot open %s (%w); a %s is found relative to the scenario's file", input.Quote(path), errors.Unwrap(err), kind.name)
		case !info.Mode().IsRegular():
			return path, nil, fmt.Errorf("%s is not a plain file; name one", input.Quote(path))
		case Size(info.Size()) > kind.limit:
			return path, nil, fmt.Errorf("%s is past the limit of %v; cut it down to the rows and columns that you need", input.Quote(path), kind.limit)
		}
		data, err := os.ReadFile(path)
		return path, data, err
	}
}

// readTraces fills in the arrivals of each phase that names a trace and has none, and puts all in order.
func (c *checker) readTraces(s Scenario) {
	room, classes := recorded.MaxRows, s.loadClasses()
	admit := func(a *Arrival) error {
		a.Class = classNamed(a.Class, classes)
		return checkArrival(*a, classes)
	}
	for i := range s.Phases {
		p, at := &s.Phases[i], item("phases", i)
		if p.Trace != "" && len(p.Recorded) == 0 {
			c.readFile(at.At("trace"), p.Trace, traceFile, func(text string) (err error) {
				p.Recorded, err = recorded.Trace(text, room, p.Duration, admit)
				return err
			})
		}
		slices.SortStableFunc(p.Recorded, func(a, b Arrival) int { return cmp.Compare(a.At, b.At) })
		if room -= len(p.Recorded); room < 0 {
			c.Addf(at.At("recorded"), "%v", recorded.ErrTooManyArrivals)
			return
		}
	}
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

// readRates fills in the series of each phase that names rates and has none.
func (c *checker) readRates(s Scenario) {
	room := recorded.MaxSteps
	for i := range s.Phases {
		p, at := &s.Phases[i], item("phases", i)
		if p.Rates != "" && len(p.Series) == 0 {
			query := recorded.Query{Column: p.Column, Duration: p.Duration, Counts: p.RatesAre == Counts, PerSecond: p.RatesAre == PerSecond}
			c.readFile(at.At("rates"), pathIn(p.RatesDir, p.Rates), ratesFile, func(text string) (err error) {
				p.Series, p.Reading, err = recorded.Rates(text, query)
				return err
			})
		}
		// The step that ends a series is not one of its points.
		if room -= max(0, len(p.Series)-1); room < 0 {
			c.Addf(at.At("series"), "%v", recorded.ErrTooManySteps)
			return
		}
	}
}

// readServiceTimes fills in the quantiles of each subscriber that names a file of them and has none.
func (c *checker) readServiceTimes(s Scenario) {
	read := map[[2]string]*Quantiles{} // many subscribers may name one large file
	for i, sub := range s.Subscribers {
		if sub.ServiceFile == "" || sub.ServiceQuantiles != nil {
			continue
		}
		source := [2]string{pathIn(sub.ServiceDir, sub.ServiceFile), sub.ServiceColumn}
		if read[source] == nil {
			c.readFile(item("subscribers", i).At("service_file"), source[0], serviceFile, func(text string) error {
				quantiles, err := recorded.ServiceTimes(text, sub.ServiceColumn)
				read[source] = new(Quantiles(quantiles))
				return err
			})
		}
		s.Subscribers[i].ServiceQuantiles = read[source]
	}
}
