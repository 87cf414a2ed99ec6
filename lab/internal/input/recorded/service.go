package recorded

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

// A Quantile says that a share of the handlings take no longer than a time.
type Quantile struct {
	Share  float64       `yaml:"share" as:"fraction"`
	Within time.Duration `yaml:"within"`
}

// percentiles are those that people quote, which a file's quantiles always include.
var percentiles = []float64{0.5, 0.75, 0.9, 0.95, 0.99, 0.999}

// ServiceTimes reads a Prometheus histogram or a CSV column of durations. The
// quantiles rise, and leave out an end that the file does not show.
func ServiceTimes(text, column string) ([]Quantile, error) {
	read := readExposition
	switch {
	case isJSON(text):
		read = readBucketQuery
	case !exposition.MatchString(text):
		return readDurations(text, column)
	}
	h := histograms{}
	if err := read(text, h); err != nil {
		return nil, err
	}
	return h.quantiles(column)
}

var (
	durationUnit = regexp.MustCompile(`(?:^|[ _(\[.-])(\pL+)[)\]]?$`)
	summaryRow   = regexp.MustCompile(`(?i)^((grand )?totals?|sum|average|avg|mean):?$`)
	durationWord = regexp.MustCompile(`^(?:\w+[ _])?(?:duration|latency|elapsed|took|service|time)$`)
)

// unitOf returns the unit that a heading such as latency_ms or Duration (s) ends in, if any.
func unitOf(heading string) string {
	match := durationUnit.FindStringSubmatch(folded(heading))
	if match == nil || match[1] == "min" || strings.ContainsAny(heading, ";\t|/") {
		return ""
	}
	return input.TimeUnits[match[1]]
}

func isDurationColumn(heading string) bool {
	return !isQuantity(strings.TrimSpace(heading)) && (unitOf(heading) != "" || durationWord.MatchString(folded(heading)))
}

var errTooManyDurations = fmt.Errorf("the file has more than %s rows; keep a sample of them", humanize.Comma(MaxRows))

func readDurations(text, column string) ([]Quantile, error) {
	isKnown := func(heading string) bool {
		return isDurationColumn(heading) || column != "" && folded(heading) == folded(column)
	}
	added := 0 // lines, for a list of durations that has no header
	if first, _, _ := strings.Cut(strings.TrimSpace(text), "\n"); isQuantity(first) && unitOf(strings.TrimLeft(first, "0123456789. ")) != "" {
		text, added = "duration\n"+text, 1
	}
	t, err := openTable(text, isKnown, "a column of durations; start with a line such as duration_ms", MaxRows, errTooManyDurations)
	if err != nil {
		return nil, err
	}
	names := slices.Clone(t.Header.Cells)
	if column == "" {
		names = slices.DeleteFunc(names, func(heading string) bool { return !isDurationColumn(heading) })
		if lengths := slices.DeleteFunc(slices.Clone(names), isTimeColumn); len(lengths) > 0 {
			names = lengths // the others say when
		}
	}
	i, err := choose(names, "service_column", column)
	if err != nil {
		return nil, input.ErrorAt(t.Header.Line, "%v", err)
	}
	at, unit := slices.Index(t.Header.Cells, names[i]), unitOf(names[i])

	notation := notation{decimal: t.decimalMark(t.column(at))}
	var times []time.Duration
	errs := t.each(func(r input.Row) error {
		if isGap(r.Cell(at)) {
			return nil
		}
		if label := r.Cell(0); at > 0 && summaryRow.MatchString(label) {
			return fmt.Errorf("the row %s sums up the others, and is no handling; remove it", input.Quote(label))
		}
		took, err := notation.duration(r.Cell(at), unit)
		times = append(times, took)
		return err
	})
	for i, err := range errs {
		errs[i] = input.ErrorAt(input.LineOf(err)-added, "%v", err)
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	} else if len(times) == 0 {
		return nil, fmt.Errorf("%s has no values; choose a column that has some", input.Quote(names[i]))
	}
	return quantilesOf(times), nil
}

// quantilesOf keeps every hundredth, and more of the tail, since a few percentiles
// would not keep the mean of a handler that has a quick path and a slow one.
func quantilesOf(times []time.Duration) (quantiles []Quantile) {
	slices.Sort(times)
	const parts = 10_000
	for part := 0; part <= parts; {
		rank := max(1, (part*len(times)+parts-1)/parts)
		quantiles = append(quantiles, Quantile{float64(part) / parts, times[rank-1]})
		switch {
		case part < 9_000:
			part += 100
		case part < 9_900:
			part += 25
		default:
			part += 2
		}
	}
	return quantiles
}
