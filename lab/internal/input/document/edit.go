package document

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
)

// ErrRemove is how a change asks edit to take its value away.
var ErrRemove = errors.New("remove")

// Edit calls change on the value at a place inside v. It copies each list, map
// and section on the way, or makes it if absent, since others may share them.
func Edit(v reflect.Value, at Place, change func(reflect.Value) error) error {
	if len(at) == 0 {
		return change(v)
	}
	switch v.Kind() {
	case reflect.Pointer:
		fresh := reflect.New(v.Type().Elem())
		if !v.IsNil() {
			fresh.Elem().Set(v.Elem())
		}
		v.Set(fresh)
		return Edit(fresh.Elem(), at, change)
	case reflect.Slice:
		n, _ := strconv.Atoi(at[0])
		if n > v.Len()+1 {
			return fmt.Errorf("the list has %d items; use %d to add one", v.Len(), v.Len()+1)
		}
		size := max(n, v.Len())
		fresh := reflect.MakeSlice(v.Type(), size, size)
		reflect.Copy(fresh, v)
		v.Set(fresh)
		if err := Edit(v.Index(n-1), at[1:], change); err != ErrRemove {
			return err
		}
		v.Set(reflect.AppendSlice(fresh.Slice(0, n-1), fresh.Slice(n, size)))
		return nil
	case reflect.Map:
		key, err := Key(v.Type(), at[0])
		if err != nil {
			return err
		}
		fresh, value := reflect.MakeMap(v.Type()), reflect.New(v.Type().Elem()).Elem()
		for k, old := range v.Seq2() {
			fresh.SetMapIndex(k, old)
		}
		if old := v.MapIndex(key); old.IsValid() {
			value.Set(old)
		}
		if err = Edit(value, at[1:], change); err == ErrRemove {
			value, err = reflect.Value{}, nil
		}
		fresh.SetMapIndex(key, value)
		v.Set(fresh)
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
