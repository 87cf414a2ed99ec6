package scenario

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
)

// The struct tags define the file. Reading, writing, Set, JSONSchema and the range
// checks all follow them, so a new field needs only its tag, a line in
// descriptions.yaml and any rule that ties it to others.

// A form is a field's `as` tag: what its Go type leaves unsaid.
type form string

const (
	positive form = "positive" // zero means "left out", so a file may not say it
	rate     form = "rate"
	weight   form = "weight"
	fraction form = "fraction"

	allowance form = "allowance" // a fraction, where zero means "left out"
	growth    form = "growth"    // a factor of 1 or more
	factor    form = "factor"    // any above zero
)

// omitsZero reports whether a field's zero stands for "left out".
func (f form) omitsZero() bool { return f == positive || f == allowance || f == growth || f == factor }

type field struct {
	name     string
	index    int
	optional bool
	form     form
}

var fieldCache sync.Map // reflect.Type to []field

func fieldsOf(t reflect.Type) []field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]field)
	}
	var fields []field
	for f := range t.Fields() {
		name, _, optional := strings.Cut(f.Tag.Get("yaml"), ",")
		if name != "-" {
			fields = append(fields, field{name, f.Index[0], optional, form(f.Tag.Get("as"))})
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

func fieldNamed(t reflect.Type, name string) (field, bool) {
	for _, f := range fieldsOf(t) {
		if strings.EqualFold(f.name, name) {
			return f, true
		}
	}
	return field{}, false
}

func fieldNames(t reflect.Type) []string {
	var names []string
	for _, f := range fieldsOf(t) {
		names = append(names, f.name)
	}
	return names
}

// isSection reports whether a type is written as a mapping of fields.
func isSection(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t != reflect.TypeFor[Amount]()
}

func isScalar(t reflect.Type) bool {
	return !isSection(t) && t.Kind() != reflect.Slice && t.Kind() != reflect.Map
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// sortedKeys keeps faults and output in the same order on every run.
func sortedKeys(m reflect.Value) []reflect.Value {
	keys := m.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	return keys
}

func sorted[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// choices holds the values of each enumeration.
var choices = map[reflect.Type][]string{
	reflect.TypeFor[Detail]():         words(Full, Brief),
	reflect.TypeFor[Kind]():           words(State, Hint, Command),
	reflect.TypeFor[KeyOrder]():       words(Cycle, Uniform, Zipf),
	reflect.TypeFor[Health]():         words(Healthy, Slow),
	reflect.TypeFor[Distribution]():   words(Fixed, Exponential, Lognormal),
	reflect.TypeFor[Overflow]():       words(DropNewest, DropOldest, RejectNewest, Block, Disconnect),
	reflect.TypeFor[WhenFull]():       words(RefuseNew, Wait, ShedOldest),
	reflect.TypeFor[Use]():            words(Pass, Sample, Coalesce, Reject, Durable),
	reflect.TypeFor[Admit]():          words(BySubscriber, ByPublisher),
	reflect.TypeFor[Order]():          words(Oldest, Busiest),
	reflect.TypeFor[ControllerKind](): words(Hysteresis, Adaptive),
	reflect.TypeFor[Layer]():          words(Handler, Connection),
	reflect.TypeFor[Role]():           words(Warmup, Baseline, Overload, Controlled, Recovery),
	reflect.TypeFor[Arrivals]():       words(Even, Poisson),
	reflect.TypeFor[Delivery]():       words(ExactlyOnce, AtLeastOnce, AtMostOnce),
	reflect.TypeFor[Ordering]():       words(ByClass, ByKey, Unordered),
	reflect.TypeFor[ConsumeKind]():    words(Queue, Log),
	reflect.TypeFor[AckTime]():        words(AckAfter, AckBefore),
	reflect.TypeFor[RetryMode]():      words(Requeue, InPlace),
}

func words[T ~string](values ...T) []string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = string(v)
	}
	return texts
}

// choice is the value of an enumeration that a text spells, in any letter case.
func choice[T ~string](text string) T {
	if word := strings.ToLower(text); slices.Contains(choices[reflect.TypeFor[T]()], word) {
		return T(word)
	}
	return ""
}

// parseScalar stores the value that a text spells, if it is in range.
func parseScalar(v reflect.Value, as form, text string) (err error) {
	parsed := reflect.New(v.Type())
	switch to := parsed.Interface().(type) {
	case *time.Duration:
		*to, err = parseDuration(text)
	case *Size:
		*to, err = ParseSize(text)
	case *Bandwidth:
		*to, err = parseBandwidth(text)
	case *Amount:
		*to, err = parseAmount(text)
	case *bool:
		*to, err = parseBool(text)
	case *uint64:
		*to, err = parseSeed(text)
	case *int:
		var n int64
		n, err = parseCount(text)
		*to = int(n)
	case *float64:
		*to, err = floatParsers[as](text)
	case *string:
		*to = text
	default:
		parsed.Elem().SetString(strings.ToLower(strings.TrimSpace(text)))
	}
	if err == nil {
		err = checkScalar(parsed.Elem(), as)
	}
	if err == nil && as.omitsZero() && parsed.Elem().IsZero() {
		err = errors.New("cannot be zero; give a value above zero, or leave it out")
	}
	if err == nil {
		v.Set(parsed.Elem())
	}
	return err
}

var floatParsers = map[form]func(string) (float64, error){
	rate: parseRate, weight: parseWeight, fraction: parseFraction, allowance: parseFraction, growth: parseFactor, factor: parseFactor,
}

// checkScalar says what is wrong with a value in itself.
func checkScalar(v reflect.Value, as form) error {
	switch x := v.Interface().(type) {
	case time.Duration:
		return inRange(x, maxDuration, formatDuration)
	case Size:
		return inRange(x, maxSize, Size.String)
	case Bandwidth:
		return inRange(x, Bandwidth(maxSize), Bandwidth.String)
	case int:
		return inRange(int64(x), maxCount, humanize.Comma)
	case Amount:
		if x.Count != 0 && x.Share != 0 {
			return errors.New("has both a count and a share; keep one")
		}
		return errors.Join(inRange(x.Count, maxCount, humanize.Comma), inRange(x.Share, 1, formatPercent))
	case float64:
		switch as {
		case rate:
			return inRange(x, maxRate, shortNumber)
		case weight, factor:
			return inRange(x, maxWeight, shortNumber)
		case growth:
			if x < 1 {
				return fmt.Errorf("%s would shrink what it multiplies; use 1 for no change, or 2 to double it", shortNumber(x))
			}
			return inRange(x, maxGrowth, shortNumber)
		}
		if x > 1 {
			return fmt.Errorf("%s is more than the whole; write a share such as 0.05 or 5%%", shortNumber(x))
		}
		return inRange(x, 1, shortNumber)
	}
	if valid, ok := choices[v.Type()]; ok && !v.IsZero() && !slices.Contains(valid, v.String()) {
		return fmt.Errorf("%s is not one of the choices; %s", quote(v.String()), suggest(v.String(), valid))
	}
	return nil
}

func inRange[T ~int64 | ~float64](x, limit T, show func(T) string) error {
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

func shortNumber(x float64) string { return fmt.Sprintf("%.15g", x) }

// Clone returns a copy that shares no memory with s.
func (s Scenario) Clone() Scenario {
	unshare(reflect.ValueOf(&s).Elem())
	return s
}

// unshare replaces all that v points to with copies.
func unshare(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			unshare(v.Field(i))
		}
	case reflect.Pointer:
		if !v.IsNil() {
			v.Set(copyOf(v.Elem()).Addr())
		}
	case reflect.Slice:
		if !v.IsNil() {
			v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
			for i := range v.Len() {
				unshare(v.Index(i))
			}
		}
	case reflect.Map:
		if !v.IsNil() {
			m := reflect.MakeMapWithSize(v.Type(), v.Len())
			for key, value := range v.Seq2() {
				m.SetMapIndex(key, copyOf(value))
			}
			v.Set(m)
		}
	}
}

func copyOf(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	unshare(c)
	return c
}
