package scenario

import (
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

// Number treats a numeric setting as a float64, for a search over its values.
// A duration counts in seconds, a size in bytes and a rate in events a second.
type Number struct{ to target }

// Number returns the numeric setting at a path, which is as for [Scenario.Set].
func (s Scenario) Number(path string) (Number, error) {
	to, err := s.finder().find(path)
	if err != nil {
		return Number{}, fmt.Errorf("%s: %w", path, err)
	}
	if zero := reflect.Zero(to.typ); !zero.CanInt() && !zero.CanFloat() {
		return Number{}, fmt.Errorf("%s: is not a quantity; choose a rate, a count, a size, a duration or a share", path)
	}
	return Number{to}, nil
}

func (n Number) isDuration() bool { return n.to.typ == reflect.TypeFor[time.Duration]() }

// Whole reports whether the setting takes only whole numbers, as counts and sizes do.
func (n Number) Whole() bool { return reflect.Zero(n.to.typ).CanInt() && !n.isDuration() }

// Parse reads a value of the setting, written as in a file.
func (n Number) Parse(text string) (float64, error) {
	v := reflect.New(n.to.typ).Elem()
	err := parseScalar(v, n.to.form, text)
	switch {
	case n.isDuration():
		return time.Duration(v.Int()).Seconds(), err
	case n.Whole():
		return float64(v.Int()), err
	}
	return v.Float(), err
}

// Format writes the nearest value that the setting can hold, as text for [Scenario.Set].
func (n Number) Format(x float64) string {
	if n.isDuration() {
		x *= float64(time.Second)
	} else if !n.Whole() {
		return input.FormatNumber(x)
	}
	return fmt.Sprint(plain(reflect.ValueOf(int64(math.Round(x))).Convert(n.to.typ)))
}
