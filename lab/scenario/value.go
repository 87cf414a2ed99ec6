package scenario

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

var inBytes = regexp.MustCompile(`(?i)bytes?$`)

// ParseSize reads a size as a scenario writes it: 100, 100B, 10kB or 10 KiB.
func ParseSize(text string) (Size, error) {
	// ParseBytes is given only the unit: it would read 1,5kB as 15kB, and 1.001kB as 1000B.
	plain := inBytes.ReplaceAllString(input.Squeeze(text), "B")
	digits := strings.TrimRightFunc(plain, unicode.IsLetter)
	unit, err := humanize.ParseBytes("1" + plain[len(digits):])
	x, ok := input.Number(digits)
	if x *= float64(unit); err != nil || !ok || x < 0 || x >= math.MaxInt64 || unit == 1 && !input.IsWhole(x, digits) {
		return 0, input.Malformed(text, "a size", "100B, 10kB or 1.5MiB")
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
	plain := input.Squeeze(text)
	amount := perSecond.ReplaceAllString(plain, "")
	bits := inBits.MatchString(amount) || strings.HasSuffix(plain, "bps")
	if !bits && strings.HasSuffix(amount, "b") {
		return 0, fmt.Errorf("the b in %s could mean bits or bytes; write a bandwidth such as 1Mbit/s or 125kB/s", input.Quote(text))
	}
	size, err := ParseSize(inBits.ReplaceAllString(amount, "B"))
	if err != nil {
		return 0, input.Malformed(text, "a bandwidth", "125kB/s or 1Mbit/s")
	}
	if bits {
		size /= 8
	}
	return Bandwidth(size), nil
}

// String writes the bandwidth as a scenario does: 125kB/s.
func (b Bandwidth) String() string { return Size(b).String() + "/s" }

func parseAmount(text string) (Amount, error) {
	if count, err := input.ParseCount(text); !strings.ContainsAny(text, ".%") && err == nil {
		return Amount{Count: count}, nil
	}
	// Without a percent sign, 1.0 could be one event or all of them.
	share, err := input.ParseFraction(text)
	if err != nil || share >= 1 && !strings.Contains(text, "%") {
		return Amount{}, input.Malformed(text, "a count or a share", "100 or 5%")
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
	return input.FormatPercent(a.Share)
}
