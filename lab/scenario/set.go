package scenario

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// Set changes one setting, as the flag --set PATH=VALUE does. A path is a
// top-level field, or the name of a phase, subscriber, class, tenant or resource
// and its field: payload, overload.rate, slow_c.buffer.limit. The value is written as
// in a file; it may be a whole section in braces, or null to remove one. A
// policy's new use drops the options that only the old one had.
//
// Set checks the value in itself, and leaves the rules between values to
// [Scenario.Resolve], so the order of several calls rarely matters. It changes
// neither copies of s nor, on an error, s itself.
func (s *Scenario) Set(path, value string) error {
	path = strings.TrimSpace(path)
	changed, err := s.with(path, strings.TrimSpace(value))
	if err != nil {
		prefix := bare(path) + ": "
		return errors.New(prefix + strings.ReplaceAll(err.Error(), "\n", "\n"+prefix))
	}
	*s = changed
	return nil
}

func (s Scenario) with(path, value string) (Scenario, error) {
	to, err := s.finder().find(path)
	if err != nil {
		return s, err
	}
	n, err := parseSetting(to, value)
	if err != nil {
		return s, err
	}
	if to.at[0] == "classes" {
		s.Classes = s.classes()
	}
	if to.form == weight {
		s.fillShares() // or one new share would leave the rest with none
	}
	err = edit(reflect.ValueOf(&s).Elem(), to.at, func(v reflect.Value) error {
		if n.shape == null {
			return errRemove
		}
		c := newChecker("")
		c.decode(v, to.form, nil, n)
		return c.err(Scenario{})
	})
	if err != nil {
		return s, err
	}
	if to.form == weight && unweighted(s.list(to.at[0])) {
		return s, errors.New("would leave every share at zero; raise another first")
	}
	s.dropLeftovers(to.at)
	return s, nil
}

func parseSetting(to target, value string) (*node, error) {
	// Outside a file, text needs no quotes to hold a colon or a hash.
	if isScalar(to.typ) && value != "" && value != "null" && !strings.ContainsAny(value[:1], `"'`) {
		return &node{shape: scalar, text: value}, nil
	}
	return parseYAML(value)
}

// dropLeftovers removes what belonged to the old value of a setting. It writes
// only to what edit has just copied.
func (s *Scenario) dropLeftovers(at place) {
	if len(at) < 3 {
		return
	}
	n, _ := strconv.Atoi(at[1])
	switch last := at[len(at)-1]; {
	case at[0] == "phases" && len(at) == 3 && last == "trace":
		s.Phases[n-1].Recorded = nil
	case at[0] == "phases" && len(at) == 3 && last == "rates":
		s.Phases[n-1].Series, s.Phases[n-1].RatesDir = nil, ""
	case at[0] == "phases" && len(at) == 3 && last == "column" && s.Phases[n-1].Rates != "":
		s.Phases[n-1].Series = nil
	case at[0] == "classes" && len(at) == 3 && last == "body":
		s.Classes[n-1].Messages = nil
	case at[0] == "subscribers" && len(at) == 5 && at[2] == "policy" && (last == "use" || last == "order"):
		policies := s.Subscribers[n-1].Policy
		if p := policies[at[3]]; last == "use" || p.Use == Coalesce {
			policies[at[3]] = p.fitted()
		}
	}
}

// errRemove is how a change asks edit to take its value away.
var errRemove = errors.New("remove")

// edit calls change on the value at a place inside v. It copies each list, map
// and section on the way, or makes it if absent, since others may share them.
func edit(v reflect.Value, at place, change func(reflect.Value) error) error {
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
		return edit(fresh.Elem(), at, change)
	case reflect.Slice:
		n, _ := strconv.Atoi(at[0])
		if n > v.Len()+1 {
			return fmt.Errorf("the list has %d items; use %d to add one", v.Len(), v.Len()+1)
		}
		size := max(n, v.Len())
		fresh := reflect.MakeSlice(v.Type(), size, size)
		reflect.Copy(fresh, v)
		v.Set(fresh)
		if err := edit(v.Index(n-1), at[1:], change); err != errRemove {
			return err
		}
		v.Set(reflect.AppendSlice(fresh.Slice(0, n-1), fresh.Slice(n, size)))
		return nil
	case reflect.Map:
		key, value := reflect.ValueOf(at[0]), reflect.New(v.Type().Elem()).Elem()
		fresh := reflect.MakeMap(v.Type())
		for k, old := range v.Seq2() {
			fresh.SetMapIndex(k, old)
		}
		if old := v.MapIndex(key); old.IsValid() {
			value.Set(old)
		}
		err := edit(value, at[1:], change)
		if err == errRemove {
			value, err = reflect.Value{}, nil
		}
		fresh.SetMapIndex(key, value)
		v.Set(fresh)
		return err
	}
	f, _ := fieldNamed(v.Type(), at[0])
	if err := edit(v.Field(f.index), at[1:], change); err != errRemove {
		return err
	}
	v.Field(f.index).SetZero()
	return nil
}
