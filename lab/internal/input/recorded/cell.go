package recorded

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

// A notation is how the cells of one column write their rates.
type notation struct {
	decimal string        // the mark; empty if no cell shows which it is
	per     time.Duration // of a cell that does not say; zero if its heading does not either
	counts  bool          // the cells are counts of events, and no rates
}

var (
	// These have one mark that could be either: 1,500 and 1.500.
	eitherMark = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)
	grouped    = regexp.MustCompile(`^[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?$`)
	swapMarks  = strings.NewReplacer(",", ".", ".", ",")

	headingUnit = regexp.MustCompile(`(?:[\pL ]/ ?|[ _]per[ _])(min|minute|hr|hour|h)[)\]]?$|(?:^|[ _(\[])rp(m)[)\]]?$`)
)

// periodIn returns what a heading such as orders/min counts events in, or else zero.
func periodIn(heading string) (per time.Duration) {
	if match := headingUnit.FindStringSubmatch(folded(heading)); match != nil {
		per, _ = input.ParseDuration("1" + match[1] + match[2]) // each of those is a unit
	}
	return per
}

// decimalMark is empty if none of some cells shows which it is.
func (t table) decimalMark(cells []string) string {
	commas := false
	for _, cell := range cells {
		digits, _ := splitQuantity(cell)
		if last := strings.LastIndexAny(digits, ".,"); last >= 0 && !eitherMark.MatchString(digits) {
			mark := digits[last : last+1]
			if strings.Count(digits, mark) > 1 {
				return swapMarks.Replace(mark)
			}
			return mark
		}
		commas = commas || strings.Contains(digits, ",")
	}
	if commas || t.Separator == ';' {
		return ""
	}
	return "."
}

// splitQuantity cuts a cell where its unit starts.
func splitQuantity(cell string) (digits, unit string) {
	end := len(cell)
	for i, r := range cell {
		exponent := (r == 'e' || r == 'E') && i+1 < len(cell) && strings.Contains("+-0123456789", cell[i+1:i+2])
		if !exponent && !unicode.IsSpace(r) && !strings.ContainsRune("0123456789.,_'’+-", r) {
			end = i
			break
		}
	}
	return strings.TrimSpace(cell[:end]), cell[end:]
}

// isQuantity reports whether a cell is a number with some unit or none, and not a date or an ID.
func isQuantity(cell string) bool {
	digits, unit := splitQuantity(cell)
	return strings.ContainsAny(digits, "0123456789") && strings.Count(digits, "-") < 2 && !strings.ContainsAny(unit, "0123456789")
}

var apostrophes = strings.NewReplacer("'", "", "’", "")

// split returns the digits of a cell with a point for any decimals, and its unit.
func (n notation) split(cell string) (digits, unit string, err error) {
	digits, unit = splitQuantity(cell)
	if n.decimal == "" && eitherMark.MatchString(digits) {
		return "", "", fmt.Errorf("the mark in %s could set thousands or decimals apart; export plain numbers, such as 1500 or 1.5", input.Quote(cell))
	}
	if digits = apostrophes.Replace(digits); n.decimal == "," {
		digits = swapMarks.Replace(digits)
	}
	if grouped.MatchString(digits) {
		digits = strings.ReplaceAll(digits, ",", "")
	}
	return digits, unit, nil
}

// duration is given the unit of a cell that has none.
func (n notation) duration(cell, otherwise string) (time.Duration, error) {
	digits, unit, err := n.split(cell)
	if err != nil {
		return 0, err
	}
	x, ok := input.Number(digits)
	if !ok {
		return 0, fmt.Errorf("%s is not a duration; write one such as 12.5ms, and mark decimals in one way", input.Quote(cell))
	} else if unit == "" && otherwise == "" {
		return 0, fmt.Errorf("%s has no unit; put one in the heading, as in duration_ms", input.Quote(cell))
	}
	took, err := input.ParseDuration(input.FormatNumber(x) + cmp.Or(unit, otherwise))
	return took, cmp.Or(err, input.InRange(took, input.MaxDuration, input.FormatDuration))
}

// read returns events a second, or a count of them.
func (n notation) read(cell string) (float64, error) {
	if isGap(cell) {
		return gap, nil
	}
	digits, unit, err := n.split(cell)
	if err != nil {
		return 0, err
	}
	power, per, known := rateUnit(unit)
	x, ok := input.Number(digits)
	switch {
	case !ok && strings.ContainsAny(digits, ".,"):
		return 0, fmt.Errorf("%s does not mark decimals as the rows above it do; use one mark in every row", input.Quote(cell))
	case !ok:
		return 0, fmt.Errorf("%s is not a rate; write one such as 5000 or 1.2K req/s, or nothing for a gap", input.Quote(cell))
	case !known:
		return 0, fmt.Errorf("%s is not in events a second, minute or hour; export a rate of events, or bare numbers with a scale that makes them one", input.Quote(cell))
	case n.counts && per+n.per != 0:
		return 0, fmt.Errorf("%s is a rate, by its unit or its heading; remove rates_are: counts", input.Quote(cell))
	case x < 0:
		return 0, fmt.Errorf("%s is negative; correct it, or leave the cell empty for a gap", input.Quote(cell))
	}
	if power != "" {
		x, _ = input.Number(input.FormatNumber(x) + power) // multiplying would round a second time
	}
	return x / cmp.Or(per, n.per, time.Second).Seconds(), nil
}

// counted matches the nouns of a rate. They are listed because most other units, such
// as kB/s and ms, are no count of events. One that is not must be a plural: orders.
const counted = `(?i:(?:c|count|op|req|request|r|rd|wr|io|e|ev|evt|event|msg|message|rec|record|row|job|hit|tx|txn|t|q)s?)`

var (
	countUnit  = regexp.MustCompile(`^(?:(k|K|Mil|M)?? ?` + counted + `?|(?:(k|K|Mil|M) )?([a-z]{4,}s)) ?(?:(?:/|\b(?i:per) ) ?(\pL+))?$`)
	shortRate  = regexp.MustCompile(`(?i)(?:r|e|t|q|m|c|w|io)p([sm])$`) // rps, rpm
	notCounted = regexp.MustCompile(`bytes|bits|bps|secs|seconds|millis|mins|minutes|hours|^k`)
	powers     = map[string]string{"k": "e3", "K": "e3", "M": "e6", "Mil": "e6"}
)

// rateUnit reads what follows the number in 1.2K req/s. Per is zero if it does not say.
func rateUnit(unit string) (power string, per time.Duration, ok bool) {
	if unit == "" {
		return "", 0, true
	}
	unit = strings.Join(strings.Fields(unit), " ")
	match := countUnit.FindStringSubmatch(shortRate.ReplaceAllString(unit, "/$1"))
	if match == nil || notCounted.MatchString(match[3]) {
		return "", 0, false
	}
	if match[4] != "" {
		var err error
		if per, err = input.ParseDuration("1" + match[4]); err != nil {
			return "", 0, false
		}
	}
	return powers[match[1]+match[2]], per, true
}
