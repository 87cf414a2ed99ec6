package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/internal/input/document"
	"github.com/pressurelab/pressurelab/lab/internal/list"
)

// The struct tags define the file. Reading, writing, Set, JSONSchema and the range
// checks all follow them, so a new field needs only its tag, a line in
// descriptions.yaml and any rule that ties it to others. Besides yaml, "as" is its
// [document.Form], "only" its kind of consumer, and "from" the field that names its file.
// One that is "required" has no default.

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
	reflect.TypeFor[RatesAre]():       words(PerSecond, Counts),
	reflect.TypeFor[Ending]():         words(OnCompletion, OnFailure),
	reflect.TypeFor[Excess]():         words(ExcessWaits, ExcessFails),
	reflect.TypeFor[SelectPolicy]():   words(SelectMax, SelectMin, SelectDisabled),
	reflect.TypeFor[ScalingUnit]():    words(Pods, Percent),
	reflect.TypeFor[Delivery]():       words(ExactlyOnce, AtLeastOnce, AtMostOnce),
	reflect.TypeFor[Ordering]():       words(ByClass, ByKey, Unordered),
	reflect.TypeFor[ConsumeKind]():    words(Queue, Log),
	reflect.TypeFor[AckTime]():        words(AckAfter, AckBefore),
	reflect.TypeFor[RetryMode]():      words(Requeue, InPlace),
}

func words[T ~string](values ...T) []string {
	return list.Map(values, func(v T) string { return string(v) })
}

// choice is the value of an enumeration that a text spells, in any letter case.
func choice[T ~string](text string) T {
	if word := strings.ToLower(text); slices.Contains(choices[reflect.TypeFor[T]()], word) {
		return T(word)
	}
	return ""
}

// parseScalar stores the value that a text spells, if it is in range.
func parseScalar(v reflect.Value, as document.Form, text string) (err error) {
	parsed := reflect.New(v.Type())
	switch to := parsed.Interface().(type) {
	case *time.Duration:
		*to, err = input.ParseDuration(text)
	case *Size:
		*to, err = ParseSize(text)
	case *Bandwidth:
		*to, err = parseBandwidth(text)
	case *Amount:
		*to, err = parseAmount(text)
	case *bool:
		*to, err = input.ParseBool(text)
	case *uint64:
		*to, err = input.ParseSeed(text)
	case *int:
		var n int64
		n, err = input.ParseCount(text)
		*to = int(n)
	case *float64:
		*to, err = floatParsers[as](text)
	case *string:
		*to = text
	default:
		parsed.Elem().SetString(strings.ToLower(strings.TrimSpace(text)))
	}
	if err = cmp.Or(err, checkScalar(parsed.Elem(), as)); err != nil {
		return err
	} else if as.OmitsZero() && parsed.Elem().IsZero() {
		return errors.New("cannot be zero; give a value above zero, or leave it out")
	}
	v.Set(parsed.Elem())
	return nil
}

var floatParsers = map[document.Form]func(string) (float64, error){
	document.Rate: input.ParseRate, document.Limit: input.ParseRate, document.Weight: input.ParseWeight, document.Fraction: input.ParseFraction, document.Allowance: input.ParseFraction, document.Growth: input.ParseFactor, document.Factor: input.ParseFactor,
}

// checkScalar says what is wrong with a value in itself.
func checkScalar(v reflect.Value, as document.Form) error {
	switch x := v.Interface().(type) {
	case time.Duration:
		return input.InRange(x, input.MaxDuration, input.FormatDuration)
	case Size:
		return input.InRange(x, maxSize, Size.String)
	case Bandwidth:
		return input.InRange(x, Bandwidth(maxSize), Bandwidth.String)
	case int:
		return input.InRange(int64(x), input.MaxCount, humanize.Comma)
	case Amount:
		if x.Count != 0 && x.Share != 0 {
			return errors.New("has both a count and a share; keep one")
		}
		return errors.Join(input.InRange(x.Count, input.MaxCount, humanize.Comma), input.InRange(x.Share, 1, input.FormatPercent))
	case float64:
		switch as {
		case document.Rate, document.Limit:
			return input.InRange(x, maxRate, input.ShortNumber)
		case document.Weight, document.Factor:
			return input.InRange(x, maxWeight, input.ShortNumber)
		case document.Growth:
			if x < 1 {
				return fmt.Errorf("%s would shrink what it multiplies; use 1 for no change, or 2 to double it", input.ShortNumber(x))
			}
			return input.InRange(x, maxGrowth, input.ShortNumber)
		}
		if x > 1 {
			return fmt.Errorf("%s is more than the whole; write a share such as 0.05 or 5%%", input.ShortNumber(x))
		}
		return input.InRange(x, 1, input.ShortNumber)
	}
	if valid, ok := choices[v.Type()]; ok && !v.IsZero() && !slices.Contains(valid, v.String()) {
		return fmt.Errorf("%s is not one of the choices; %s", input.Quote(v.String()), input.Suggest(v.String(), valid))
	}
	return nil
}

// Clone returns a copy that shares no memory with s.
func (s Scenario) Clone() Scenario {
	document.Unshare(reflect.ValueOf(&s).Elem())
	return s
}

func sorted[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
