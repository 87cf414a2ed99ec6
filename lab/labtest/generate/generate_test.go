package generate

import (
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestTheGeneratorsDrawEveryField(t *testing.T) {
	drawn := map[string]bool{}
	for seed := range 400 {
		s := rapid.Custom(Anything).Example(seed)
		if _, err := s.Resolve(); err == nil {
			noteFields(reflect.ValueOf(s), drawn)
		}
	}
	// Loading turns a file into other fields, and only a broker reads its options.
	notDrawn := []string{"Class.Body", "Phase.Trace", "Phase.Rates", "Phase.Column", "Phase.RatesAre", "Subscriber.ServiceFile", "Subscriber.ServiceColumn", "Scenario.BusOptions", "Subscriber.BusOptions"}
	for field, some := range drawn {
		assert.True(t, some || slices.Contains(notDrawn, field), "no valid scenario has %s: draw it in this package", field)
	}
}

// noteFields records which fields of a scenario file are set somewhere in a value.
func noteFields(v reflect.Value, set map[string]bool) {
	switch v.Kind() {
	case reflect.Pointer:
		noteFields(v.Elem(), set)
	case reflect.Slice, reflect.Map:
		for _, each := range v.Seq2() {
			noteFields(each, set)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if name, tag := v.Type().Name()+"."+field.Name, field.Tag.Get("yaml"); tag != "" && tag != "-" {
				if set[name] = set[name] || !value.IsZero(); !value.IsZero() {
					noteFields(value, set)
				}
			}
		}
	}
}
