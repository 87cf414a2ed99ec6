// Package roundtrip compares a value with what came back from its encoding.
//
// It differs from [reflect.DeepEqual] in saying where, and in what it lets pass:
// a nil slice or map against an empty one, and the same instant or number held
// in another way.
package roundtrip

import (
	"fmt"
	"reflect"
	"time"
)

// Check returns an error that names the first part of sent that differs in got.
// The name begins with root.
func Check[T any](root string, sent, got T) error {
	if reflect.DeepEqual(sent, got) {
		return nil
	}
	if d := (visited{}).compare(reflect.ValueOf(&sent).Elem(), reflect.ValueOf(&got).Elem()); d != nil {
		return fmt.Errorf("%s%s %s", root, d.path, d.how)
	}
	return nil
}

// A difference holds no values, which may be secret or huge.
type difference struct{ path, how string }

func changed(yes bool) *difference {
	if !yes {
		return nil
	}
	return &difference{how: "would change"}
}

func (d *difference) under(format string, step any) *difference {
	d.path = fmt.Sprintf(format, step) + d.path
	return d
}

// visited holds the pairs of pointers and maps already followed, since a decoder can build a cycle.
type visited map[visit]bool

type visit struct {
	sent, got uintptr
	of        reflect.Type
}

func (v visited) again(sent, got reflect.Value) bool {
	pair := visit{sent.Pointer(), got.Pointer(), sent.Type()}
	seen := v[pair]
	v[pair] = true
	return seen
}

// compare takes two addressable values of one type.
func (v visited) compare(sent, got reflect.Value) *difference {
	if same, known := equivalent(sent.Addr(), got.Addr()); known {
		return changed(!same)
	}
	switch sent.Kind() {
	case reflect.Struct:
		return v.compareFields(sent, got)
	case reflect.Slice, reflect.Array:
		return v.compareElements(sent, got)
	case reflect.Map:
		return v.compareEntries(sent, got)
	case reflect.Pointer, reflect.Interface:
		switch {
		case sent.IsNil() || got.IsNil():
			return changed(sent.IsNil() != got.IsNil())
		case sent.Elem().Type() != got.Elem().Type():
			return &difference{how: fmt.Sprintf("would change from %v to %v", sent.Elem().Type(), got.Elem().Type())}
		case sent.Kind() == reflect.Pointer && v.again(sent, got):
			return nil
		}
		return v.compare(addressable(sent.Elem()), addressable(got.Elem()))
	case reflect.Func:
		return changed(sent.IsNil() != got.IsNil())
	}
	return changed(!sent.Equal(got))
}

func (v visited) compareFields(sent, got reflect.Value) *difference {
	if timeType := reflect.TypeFor[time.Time](); sent.Type().ConvertibleTo(timeType) { // as in: type Date time.Time
		return v.compare(addressable(sent.Convert(timeType)), addressable(got.Convert(timeType)))
	}
	for i := range sent.NumField() {
		d := v.compare(exported(sent.Field(i)), exported(got.Field(i)))
		if d != nil && !protobufCache(sent, i) {
			return d.under(".%s", sent.Type().Field(i).Name)
		}
	}
	return nil
}

func (v visited) compareElements(sent, got reflect.Value) *difference {
	if sent.Len() != got.Len() {
		return changed(true)
	}
	for i := range sent.Len() {
		if d := v.compare(sent.Index(i), got.Index(i)); d != nil {
			return d.under("[%d]", i)
		}
	}
	return nil
}

func (v visited) compareEntries(sent, got reflect.Value) *difference {
	if sent.Len() != got.Len() || v.again(sent, got) {
		return changed(sent.Len() != got.Len())
	}
	for key, value := range sent.Seq2() {
		d := changed(true)
		if back := lookUp(got, key); back.IsValid() {
			d = v.compare(addressable(value), addressable(back))
		}
		if d != nil {
			return d.under("[%#v]", key)
		}
	}
	return nil
}

// lookUp also finds a key, such as a time, that is the same without being ==.
func lookUp(entries, key reflect.Value) reflect.Value {
	if value := entries.MapIndex(key); value.IsValid() {
		return value
	}
	for other, value := range entries.Seq2() {
		if (visited{}).compare(addressable(key), addressable(other)) == nil {
			return value
		}
	}
	return reflect.Value{}
}

// exported lets an unexported field be read like any other.
func exported(field reflect.Value) reflect.Value {
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem()
}

func addressable(value reflect.Value) reflect.Value {
	if value.CanAddr() {
		return value
	}
	place := reflect.New(value.Type()).Elem()
	place.Set(value)
	return place
}
