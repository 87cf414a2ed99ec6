package roundtrip

import (
	"bytes"
	"encoding"
	"encoding/json"
	"reflect"
	"time"
)

// equivalent judges the types that hold one value in several ways. It takes two pointers.
func equivalent(sent, got reflect.Value) (same, known bool) {
	switch sent := sent.Interface().(type) {
	case *time.Time:
		return sent.Equal(*got.Interface().(*time.Time)), true
	case *[]byte:
		return bytes.Equal(*sent, got.Elem().Bytes()), true
	case *json.RawMessage:
		back := got.Elem().Bytes()
		return bytes.Equal(*sent, back) || len(*sent) == 0 && string(back) == "null", true
	}
	// Only a type that chose its encoding, as a decimal does, is asked. The Equal of
	// any other may overlook the very field that JSON drops.
	if !encodesItself(sent.Type().Elem()) {
		return false, false
	}
	if equal, ok := ask[bool](sent.MethodByName("Equal"), got); ok {
		return equal, true
	}
	order, ok := ask[int](sent.MethodByName("Cmp"), got)
	return order == 0, ok
}

func marshals(t reflect.Type) bool {
	if t.Kind() != reflect.Pointer && t.Kind() != reflect.Interface {
		t = reflect.PointerTo(t)
	}
	return t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

// encodesItself is false if the method may be an embedded field's, which knows nothing of the others.
func encodesItself(t reflect.Type) bool {
	if !marshals(t) {
		return false
	}
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if field.Anonymous && marshals(field.Type) {
				return false
			}
		}
	}
	return true
}

// ask calls a method, if there is one, that takes a pointer or what it points to and returns an R.
func ask[R any](method, pointer reflect.Value) (answer R, ok bool) {
	if !method.IsValid() {
		return answer, false
	}
	t := method.Type()
	if t.NumIn() != 1 || t.NumOut() != 1 {
		return answer, false
	}
	for _, argument := range []reflect.Value{pointer, pointer.Elem()} {
		if t.In(0) == argument.Type() {
			return reflect.TypeAssert[R](method.Call([]reflect.Value{argument})[0])
		}
	}
	return answer, false
}

// protobufCache reports whether a struct's field is one that protobuf fills as a message is used.
func protobufCache(message reflect.Value, field int) bool {
	name := message.Type().Field(field).Name
	return (name == "state" || name == "sizeCache") && message.Addr().MethodByName("ProtoReflect").IsValid()
}
