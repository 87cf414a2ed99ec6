package document

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/internal/list"
)

// A Form is a field's `as` tag: what its Go type leaves unsaid.
type Form string

const (
	Positive Form = "positive" // zero means "left out", so a file may not say it
	Rate     Form = "rate"
	Weight   Form = "weight"
	Fraction Form = "fraction"

	Allowance Form = "allowance" // a fraction, where zero means "left out"
	Limit     Form = "limit"     // a rate, likewise
	Growth    Form = "growth"    // a factor of 1 or more
	Factor    Form = "factor"    // any above zero
)

// OmitsZero reports whether a field's zero stands for "left out".
func (f Form) OmitsZero() bool {
	return f == Positive || f == Allowance || f == Limit || f == Growth || f == Factor
}

// A Field is one of a section, as its tags describe it.
type Field struct {
	Name     string
	Index    int
	Optional bool
	Form     Form
	Tag      reflect.StructTag
}

var fieldCache sync.Map // reflect.Type to []Field

func FieldsOf(t reflect.Type) []Field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]Field)
	}
	var fields []Field
	for f := range t.Fields() {
		name, _, optional := strings.Cut(f.Tag.Get("yaml"), ",")
		if name != "-" && f.IsExported() {
			fields = append(fields, Field{name, f.Index[0], optional, Form(f.Tag.Get("as")), f.Tag})
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

func FieldNamed(t reflect.Type, name string) (Field, bool) {
	return list.Find(FieldsOf(t), func(f Field) bool { return strings.EqualFold(f.Name, name) })
}

func FieldNames(t reflect.Type) []string {
	return list.Map(FieldsOf(t), func(f Field) string { return f.Name })
}

// IsSection reports whether a type is written as a mapping of fields, as a
// struct is unless it can write itself as text.
func IsSection(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !t.Implements(reflect.TypeFor[fmt.Stringer]())
}

func IsScalar(t reflect.Type) bool {
	return !IsSection(t) && t.Kind() != reflect.Slice && t.Kind() != reflect.Map
}

func Pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// SortedKeys keeps errors and output in the same order on every run.
func SortedKeys(m reflect.Value) []reflect.Value {
	keys := m.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int {
		if a.CanInt() {
			return cmp.Compare(a.Int(), b.Int())
		}
		return cmp.Compare(a.String(), b.String())
	})
	return keys
}

// Key returns the key of a map that a text spells. A map's keys are names or whole numbers.
func Key(of reflect.Type, text string) (reflect.Value, error) {
	if of.Key().Kind() == reflect.String {
		return reflect.ValueOf(text), nil
	}
	n, err := input.ParseCount(text)
	return reflect.ValueOf(int(n)), err
}
