package input

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

var (
	decimal      = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$`)
	GroupedByDot = regexp.MustCompile(`^[1-9]\d{0,2}\.\d{3}$`)
	strayGap     = regexp.MustCompile(`[\d.] (\d{1,2}(\D|$)|\d{4})`)
	letters      = regexp.MustCompile(`\pL+`)
)

// Squeeze drops the spaces and underscores that people put in a quantity. Between
// digits a space can only set thousands apart: "1 5s" is left to be refused.
func Squeeze(text string) string {
	words := strings.Fields(text)
	if len(words) > 1 && strayGap.MatchString(strings.Join(words, " ")) {
		return text
	}
	return strings.ReplaceAll(strings.Join(words, ""), "_", "")
}

// Malformed says that a text is not the kind of value that was wanted.
func Malformed(text, kind, example string) error {
	if strings.Contains(text, ",") {
		return fmt.Errorf("%s has a comma, which could mark thousands or decimals; write %s such as %s", Quote(text), kind, example)
	}
	return fmt.Errorf("%s is not %s; write one such as %s", Quote(text), kind, example)
}

// Number reads a finite decimal. ParseFloat alone would take NaN and hexadecimal.
func Number(text string) (float64, bool) {
	text = Squeeze(text)
	x, err := strconv.ParseFloat(text, 64)
	return x + 0, err == nil && decimal.MatchString(text) // adding zero turns -0 into 0
}

func FormatNumber(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }

// IsWhole takes 2.0 for whole, but not 2.000, which to many is two thousand.
func IsWhole(x float64, text string) bool {
	return x == math.Trunc(x) && !GroupedByDot.MatchString(text)
}

func ParseCount(text string) (int64, error) {
	x, ok := Number(text)
	switch {
	case !ok || !IsWhole(x, text):
		return 0, Malformed(text, "a whole number", "16 or 10_000")
	case math.Abs(x) > MaxCount:
		return 0, fmt.Errorf("%s is past the limit of %s; use a smaller number", Quote(text), humanize.Comma(MaxCount))
	}
	return int64(x), nil
}

func ParseSeed(text string) (uint64, error) {
	seed, err := strconv.ParseUint(strings.TrimSuffix(Squeeze(text), ".0"), 10, 64)
	if err != nil {
		return 0, Malformed(text, "a whole number from 0 to 2^64-1", "7007")
	}
	return seed, nil
}

func ParseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%s is neither true nor false; write one of the two", Quote(text))
}

// ParseRate returns events a second.
func ParseRate(text string) (float64, error) {
	count, unit, hasUnit := strings.Cut(text, "/")
	if digits := Squeeze(count); GroupedByDot.MatchString(digits) && strings.HasSuffix(digits, "0") {
		return 0, fmt.Errorf("the point in %s could mark thousands or decimals; leave out the point, or the zeros that end the decimals", Quote(text))
	}
	x, ok := Number(count)
	per := time.Second
	if hasUnit {
		var err error
		per, err = ParseDuration("1" + unit)
		ok = ok && err == nil && letters.FindString(unit) == strings.TrimSpace(unit)
	}
	if !ok {
		return 0, Malformed(text, "a rate", "5000, 5000/s or 300/min")
	}
	return x / per.Seconds(), nil
}

// ParseWeight reads 80% as 80, so that shares may be written with or without the sign.
func ParseWeight(text string) (float64, error) {
	x, ok := Number(strings.TrimSuffix(Squeeze(text), "%"))
	if !ok {
		return 0, Malformed(text, "a share", "80 or 80%")
	}
	return x, nil
}

func ParseFraction(text string) (float64, error) {
	digits, percent := strings.CutSuffix(Squeeze(text), "%")
	if percent {
		digits += "e-2" // dividing by 100 would round a second time
	}
	x, ok := Number(digits)
	if !ok {
		return 0, Malformed(text, "a share", "0.05 or 5%")
	}
	return x, nil
}

// ParseFactor reads 2, 2x, 50% or 1/60.
func ParseFactor(text string) (float64, error) {
	above, below, divided := strings.Cut(strings.TrimRight(text, "x×"), "/")
	x, err := ParseFraction(above)
	by, ok := Number(below)
	if err != nil || divided && (!ok || by <= 0) {
		return 0, Malformed(text, "a factor", "2 or 1.5")
	}
	if divided {
		x /= by
	}
	return x, nil
}

// FormatPercent moves the decimal point exactly, so that parseFraction undoes it.
func FormatPercent(x float64) string {
	r, ok := new(big.Rat).SetString(FormatNumber(x))
	if !ok {
		return FormatNumber(x)
	}
	digits, _ := r.Mul(r, big.NewRat(100, 1)).FloatPrec()
	return r.FloatString(digits) + "%"
}

// TimeUnits maps units as people spell them to those of time.ParseDuration.
var TimeUnits = map[string]string{
	"ns": "ns", "nanosecond": "ns", "nanoseconds": "ns",
	"us": "us", "µs": "us", "μs": "us", "microsecond": "us", "microseconds": "us",
	"ms": "ms", "msec": "ms", "millis": "ms", "millisecond": "ms", "milliseconds": "ms",
	"s": "s", "sec": "s", "secs": "s", "second": "s", "seconds": "s",
	"m": "m", "min": "m", "mins": "m", "minute": "m", "minutes": "m",
	"h": "h", "hr": "h", "hrs": "h", "hour": "h", "hours": "h",
}

func ParseDuration(text string) (time.Duration, error) {
	if d, err := time.ParseDuration(text); err == nil {
		return d, nil
	}
	plain := Squeeze(text)
	if x, ok := Number(plain); ok && x != 0 {
		return 0, fmt.Errorf("%s has no unit; write a duration such as %.20[2]ss or %.20[2]sms", Quote(text), FormatNumber(x))
	} else if ok {
		return 0, nil
	}
	d, err := time.ParseDuration(letters.ReplaceAllStringFunc(plain, func(unit string) string {
		if known, ok := TimeUnits[strings.ToLower(unit)]; ok {
			return known
		}
		return unit
	}))
	if err != nil {
		return 0, Malformed(text, "a duration", "250ms, 1.5s or 2h30m")
	}
	return d, nil
}

func FormatDuration(d time.Duration) string {
	text := d.String()
	if d != 0 && d%time.Minute == 0 {
		text = strings.TrimSuffix(text, "0s")
	}
	if d != 0 && d%time.Hour == 0 {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// Rounded keeps three digits.
func Rounded(d time.Duration) time.Duration {
	unit := time.Nanosecond
	for d.Abs()/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}

func InRange[T ~int64 | ~float64](x, limit T, show func(T) string) error {
	switch {
	case x < 0:
		return fmt.Errorf("%s is negative; remove the minus sign", show(x))
	case x > limit:
		return fmt.Errorf("%s is past the limit of %s; use a smaller value", show(x), show(limit))
	case x >= 0:
		return nil
	}
	return errors.New("is not a number; give it a value")
}

func ShortNumber(x float64) string { return fmt.Sprintf("%.15g", x) }
