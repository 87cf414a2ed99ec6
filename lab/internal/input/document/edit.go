package document

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
)

// ErrRemove is how a change asks edit to take its value away.
var ErrRemove = errors.New("remove")

// Edit calls change on the value at a place inside v. It makes each list, map and
// section on the way that is absent.
func Edit(v reflect.Value, at Place, change func(reflect.Value) error) error {
	if len(at) == 0 {
		return change(v)
	}
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		return Edit(v.Elem(), at, change)
	case reflect.Slice:
		n, _ := strconv.Atoi(at[0])
		if n > v.Len()+1 {
			return fmt.Errorf("the list has %d items; use %d to add one", v.Len(), v.Len()+1)
		} else if n > v.Len() {
			v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		}
		if err := Edit(v.Index(n-1), at[1:], change); err != ErrRemove {
			return err
		}
		v.Set(reflect.AppendSlice(v.Slice(0, n-1), v.Slice(n, v.Len())))
		return nil
	case reflect.Map:
		key, _ := Key(v.Type(), at[0]) // which whoever found the place has checked
		value := reflect.New(v.Type().Elem()).Elem()
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		} else if old := v.MapIndex(key); old.IsValid() {
			value.Set(old)
		}
		err := Edit(value, at[1:], change)
		if err == ErrRemove {
			value, err = reflect.Value{}, nil
		}
		v.SetMapIndex(key, value)
		return err
	}
	f, _ := FieldNamed(v.Type(), at[0])
	if err := Edit(v.Field(f.Index), at[1:], change); err != ErrRemove {
		return err
	}
	v.Field(f.Index).SetZero()
	return nil
}

// Unshare replaces all that v points to with copies.
func Unshare(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			Unshare(v.Field(i))
		}
	case reflect.Pointer:
		if !v.IsNil() {
			v.Set(copyOf(v.Elem()).Addr())
		}
	case reflect.Slice:
		if !v.IsNil() {
			v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
			for i := range v.Len() {
				Unshare(v.Index(i))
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
	Unshare(c)
	return c
}
