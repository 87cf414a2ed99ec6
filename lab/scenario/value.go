package scenario

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
)

var (
	decimal      = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$`)
	groupedByDot = regexp.MustCompile(`^[1-9]\d{0,2}\.\d{3}$`)
	strayGap     = regexp.MustCompile(`[\d.] (\d{1,2}(\D|$)|\d{4})`)
	inBytes      = regexp.MustCompile(`(?i)bytes?$`)
	letters      = regexp.MustCompile(`\pL+`)
)

// squeeze drops the spaces and underscores that people put in a quantity. Between
// digits a space can only set thousands apart: "1 5s" is left to be refused.
func squeeze(text string) string {
	words := strings.Fields(text)
	if len(words) > 1 && strayGap.MatchString(strings.Join(words, " ")) {
		return text
	}
	return strings.ReplaceAll(strings.Join(words, ""), "_", "")
}

// malformed says that a text is not the kind of value that was wanted.
func malformed(text, kind, example string) error {
	if strings.Contains(text, ",") {
		return fmt.Errorf("%s has a comma, which could mark thousands or decimals; write %s such as %s", quote(text), kind, example)
	}
	return fmt.Errorf("%s is not %s; write one such as %s", quote(text), kind, example)
}

// number reads a finite decimal. ParseFloat alone would take NaN and hexadecimal.
func number(text string) (float64, bool) {
	text = squeeze(text)
	x, err := strconv.ParseFloat(text, 64)
	return x + 0, err == nil && decimal.MatchString(text) // adding zero turns -0 into 0
}

func formatNumber(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }

// isWhole takes 2.0 for whole, but not 2.000, which to many is two thousand.
func isWhole(x float64, text string) bool {
	return x == math.Trunc(x) && !groupedByDot.MatchString(text)
}

func parseCount(text string) (int64, error) {
	x, ok := number(text)
	switch {
	case !ok || !isWhole(x, text):
		return 0, malformed(text, "a whole number", "16 or 10_000")
	case math.Abs(x) > maxCount:
		return 0, fmt.Errorf("%s is past the limit of %s; use a smaller number", quote(text), humanize.Comma(maxCount))
	}
	return int64(x), nil
}

func parseSeed(text string) (uint64, error) {
	seed, err := strconv.ParseUint(strings.TrimSuffix(squeeze(text), ".0"), 10, 64)
	if err != nil {
		return 0, malformed(text, "a whole number from 0 to 2^64-1", "7007")
	}
	return seed, nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%s is neither true nor false; write one of the two", quote(text))
}

// parseRate returns events a second.
func parseRate(text string) (float64, error) {
	count, unit, hasUnit := strings.Cut(text, "/")
	if digits := squeeze(count); groupedByDot.MatchString(digits) && strings.HasSuffix(digits, "0") {
		return 0, fmt.Errorf("the point in %s could mark thousands or decimals; leave out the point, or the zeros that end the decimals", quote(text))
	}
	x, ok := number(count)
	per := time.Second
	if hasUnit {
		var err error
		per, err = parseDuration("1" + unit)
		ok = ok && err == nil && letters.FindString(unit) == strings.TrimSpace(unit)
	}
	if !ok {
		return 0, malformed(text, "a rate", "5000, 5000/s or 300/min")
	}
	return x / per.Seconds(), nil
}

// parseWeight reads 80% as 80, so that shares may be written with or without the sign.
func parseWeight(text string) (float64, error) {
	x, ok := number(strings.TrimSuffix(squeeze(text), "%"))
	if !ok {
		return 0, malformed(text, "a share", "80 or 80%")
	}
	return x, nil
}

func parseFraction(text string) (float64, error) {
	digits, percent := strings.CutSuffix(squeeze(text), "%")
	if percent {
		digits += "e-2" // dividing by 100 would round a second time
	}
	x, ok := number(digits)
	if !ok {
		return 0, malformed(text, "a share", "0.05 or 5%")
	}
	return x, nil
}

// parseFactor reads 2, 2x, 50% or 1/60.
func parseFactor(text string) (float64, error) {
	above, below, divided := strings.Cut(strings.TrimRight(text, "x×"), "/")
	x, err := parseFraction(above)
	by, ok := number(below)
	if err != nil || divided && (!ok || by <= 0) {
		return 0, malformed(text, "a factor", "2 or 1.5")
	}
	if divided {
		x /= by
	}
	return x, nil
}

// formatPercent moves the decimal point exactly, so that parseFraction undoes it.
func formatPercent(x float64) string {
	r, ok := new(big.Rat).SetString(formatNumber(x))
	if !ok {
		return formatNumber(x)
	}
	digits, _ := r.Mul(r, big.NewRat(100, 1)).FloatPrec()
	return r.FloatString(digits) + "%"
}

// timeUnits maps units as people spell them to those of time.ParseDuration.
var timeUnits = map[string]string{
	"ns": "ns", "nanosecond": "ns", "nanoseconds": "ns",
	"us": "us", "µs": "us", "μs": "us", "microsecond": "us", "microseconds": "us",
	"ms": "ms", "msec": "ms", "millis": "ms", "millisecond": "ms", "milliseconds": "ms",
	"s": "s", "sec": "s", "secs": "s", "second": "s", "seconds": "s",
	"m": "m", "min": "m", "mins": "m", "minute": "m", "minutes": "m",
	"h": "h", "hr": "h", "hrs": "h", "hour": "h", "hours": "h",
}

func parseDuration(text string) (time.Duration, error) {
	if d, err := time.ParseDuration(text); err == nil {
		return d, nil
	}
	plain := squeeze(text)
	if x, ok := number(plain); ok && x != 0 {
		return 0, fmt.Errorf("%s has no unit; write a duration such as %.20[2]ss or %.20[2]sms", quote(text), formatNumber(x))
	} else if ok {
		return 0, nil
	}
	d, err := time.ParseDuration(letters.ReplaceAllStringFunc(plain, func(unit string) string {
		if known, ok := timeUnits[strings.ToLower(unit)]; ok {
			return known
		}
		return unit
	}))
	if err != nil {
		return 0, malformed(text, "a duration", "250ms, 1.5s or 2h30m")
	}
	return d, nil
}

func formatDuration(d time.Duration) string {
	text := d.String()
	if d != 0 && d%time.Minute == 0 {
		text = strings.TrimSuffix(text, "0s")
	}
	if d != 0 && d%time.Hour == 0 {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// ParseSize reads a size as a scenario writes it: 100, 100B, 10kB or 10 KiB.
func ParseSize(text string) (Size, error) {
	// ParseBytes is given only the unit: it would read 1,5kB as 15kB, and 1.001kB as 1000B.
	plain := inBytes.ReplaceAllString(squeeze(text), "B")
	digits := strings.TrimRightFunc(plain, unicode.IsLetter)
	unit, err := humanize.ParseBytes("1" + plain[len(digits):])
	x, ok := number(digits)
	if x *= float64(unit); err != nil || !ok || x < 0 || x >= math.MaxInt64 || unit == 1 && !isWhole(x, digits) {
		return 0, malformed(text, "a size", "100B, 10kB or 1.5MiB")
	}
	return Size(math.Round(x)), nil
}

// String writes the size exactly, in the largest unit that divides it.
func (s Size) String() string {
	units := []struct {
		name string
		size Size
	}{{"TiB", 1 << 40}, {"GiB", 1 << 30}, {"GB", 1e9}, {"MiB", 1 << 20}, {"MB", 1e6}, {"KiB", 1 << 10}, {"kB", 1e3}}
	for _, unit := range units {
		if s != 0 && s%unit.size == 0 {
			return fmt.Sprint(int64(s/unit.size), unit.name)
		}
	}
	return fmt.Sprint(int64(s), "B")
}

var (
	perSecond = regexp.MustCompile(`(?i)(/s|/sec|/second|ps)$`)
	inBits    = regexp.MustCompile(`(?i)bits?$`)
)

// parseBandwidth reads 125kB/s, 1Mbit/s or 1Mbps. Only here does letter case
// matter in a unit, since a small b is a bit to those who run networks.
func parseBandwidth(text string) (Bandwidth, error) {
	plain := squeeze(text)
	amount := perSecond.ReplaceAllString(plain, "")
	bits := inBits.MatchString(amount) || strings.HasSuffix(plain, "bps")
	if !bits && strings.HasSuffix(amount, "b") {
		return 0, fmt.Errorf("the b in %s could mean bits or bytes; write a bandwidth such as 1Mbit/s or 125kB/s", quote(text))
	}
	size, err := ParseSize(inBits.ReplaceAllString(amount, "B"))
	if err != nil {
		return 0, malformed(text, "a bandwidth", "125kB/s or 1Mbit/s")
	}
	if bits {
		size /= 8
	}
	return Bandwidth(size), nil
}

// String writes the bandwidth as a scenario does: 125kB/s.
func (b Bandwidth) String() string { return Size(b).String() + "/s" }

func parseAmount(text string) (Amount, error) {
	if count, err := parseCount(text); !strings.ContainsAny(text, ".%") && err == nil {
		return Amount{Count: count}, nil
	}
	// Without a percent sign, 1.0 could be one event or all of them.
	share, err := parseFraction(text)
	if err != nil || share >= 1 && !strings.Contains(text, "%") {
		return Amount{}, malformed(text, "a count or a share", "100 or 5%")
	}
	return Amount{Share: share}, nil
}

// Of is the number of events that the amount stands for, out of those published.
func (a Amount) Of(published int64) float64 {
	if a.Share == 0 {
		return float64(a.Count)
	}
	// 7% of 100 must be 7, or a value at its bound would miss it by a rounding error.
	n := a.Share * float64(published)
	if whole := math.Round(n); math.Abs(n-whole) <= 1e-14*whole {
		return whole
	}
	return n
}

// String writes the amount as a scenario does: 100 or 5%.
func (a Amount) String() string {
	if a.Share == 0 {
		return strconv.FormatInt(a.Count, 10)
	}
	return formatPercent(a.Share)
}
