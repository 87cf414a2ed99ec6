package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// A target is what a path leads to. It need not be there yet.
type target struct {
	at   place
	typ  reflect.Type // never a pointer
	form form
}

// A finder turns the paths of one scenario into targets.
type finder struct {
	names []string
	items map[string][]target // by name
}

func (s Scenario) finder() finder {
	f := finder{items: map[string][]target{}}
	for _, list := range namedLists {
		field, _ := fieldNamed(reflect.TypeFor[Scenario](), list)
		typ := reflect.TypeFor[Scenario]().Field(field.index).Type.Elem()
		for i, name := range s.names(list) {
			f.names = append(f.names, name)
			f.items[name] = append(f.items[name], target{at: item(list, i), typ: typ})
		}
	}
	return f
}

// find tries a path from the top, and from every item whose name it starts
// with: a name may hold dots of its own.
func (f finder) find(path string) (target, error) {
	var found []target
	var miss error
	try := func(from target, rest string) {
		if to, err := from.descend(rest); err != nil {
			miss = err
		} else {
			found = append(found, to)
		}
	}
	top := target{typ: reflect.TypeFor[Scenario]()}
	first, _, _ := strings.Cut(path, ".")
	if _, ok := fieldNamed(top.typ, first); ok {
		try(top, path)
	}
	for i := range min(len(path), 4*maxName+1) {
		if path[i] == '.' {
			for _, from := range f.items[path[:i]] {
				try(from, path[i+1:])
			}
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return target{}, fmt.Errorf("could mean %s or %s; rename one of them", strings.Join(found[0].at, "."), strings.Join(found[1].at, "."))
	case miss != nil:
		return target{}, miss
	case len(f.items[path]) > 0:
		return target{}, fmt.Errorf("is only a name; add a dot and one of %s", strings.Join(fieldNames(f.items[path][0].typ)[1:], ", "))
	}
	return target{}, unknownStart{first, f}
}

// unknownStart looks for a suggestion only when it is printed.
type unknownStart struct {
	word string
	in   finder
}

func (e unknownStart) Error() string {
	starts := slices.Concat(e.in.names, fieldNames(reflect.TypeFor[Scenario]()))
	remedy := suggest(e.word, starts)
	for _, name := range e.in.names {
		if f, ok := fieldNamed(e.in.items[name][0].typ, e.word); ok {
			remedy = fmt.Sprintf("say whose it is, as in %s", quote(name+"."+f.name))
			break
		}
	}
	return fmt.Sprintf("there is no field, phase, subscriber, class or tenant %s; %s", quote(e.word), remedy)
}

func (t target) descend(path string) (target, error) {
	step, rest, more := strings.Cut(path, ".")
	var next reflect.Type
	switch {
	case isSection(t.typ):
		f, ok := fieldNamed(t.typ, step)
		if !ok {
			return t, fmt.Errorf("unknown field %s; %s", quote(step), suggest(step, fieldNames(t.typ)))
		}
		step, next, t.form = f.name, t.typ.Field(f.index).Type, f.form
	case t.typ.Kind() == reflect.Map:
		// A key may hold dots, and the sections in maps are one field deep.
		step, more, next = path, false, t.typ.Elem()
		if dot := strings.LastIndex(path, "."); dot >= 0 && isSection(next) {
			step, rest, more = path[:dot], path[dot+1:], true
		}
	case t.typ.Kind() == reflect.Slice:
		n, err := strconv.Atoi(step)
		if (err != nil || n < 1) && len(t.at) == 1 {
			return t, fmt.Errorf("a path starts with the name itself; write %s", quote(path))
		} else if err != nil || n < 1 {
			return t, fmt.Errorf("%s is not a position in the list; count from 1", quote(step))
		}
		step, next = strconv.Itoa(n), t.typ.Elem()
	default:
		return t, fmt.Errorf("%s is a single value; remove %s", t.at[len(t.at)-1], quote("."+path))
	}
	t.at, t.typ = t.at.at(step), pointee(next)
	if more {
		return t.descend(rest)
	}
	return t, nil
}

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
		return edit(v.Index(n-1), at[1:], change)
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
		fresh.SetMapIndex(key, value)
		v.Set(fresh)
		return err
	}
	f, _ := fieldNamed(v.Type(), at[0])
	return edit(v.Field(f.index), at[1:], change)
}

// Set changes one setting, as the flag --set PATH=VALUE does. A path is a
// top-level field, or the name of a phase, subscriber, class or tenant and its
// field: payload, overload.rate, slow_c.buffer.limit. The value is written as
// in a file; it may be a whole section in braces, or null to remove one.
//
// Set checks the value in itself, and leaves the rules between values to
// [Scenario.Resolve], so the order of several calls rarely matters. It changes
// neither copies of s nor, on an error, s itself.
func (s *Scenario) Set(path, value string) error {
	if err := s.set(strings.TrimSpace(path), strings.TrimSpace(value)); err != nil {
		return errors.Join(prefixed(path, err)...)
	}
	return nil
}

// prefixed puts a path before each fault in err.
func prefixed(path string, err error) []error {
	var errs []error
	for line := range strings.SplitSeq(err.Error(), "\n") {
		errs = append(errs, fmt.Errorf("%s: %s", cmp.Or(path, `""`), line))
	}
	return errs
}

func (s *Scenario) set(path, value string) error {
	to, err := s.finder().find(path)
	if err != nil {
		return err
	}
	n, err := parseSetting(to, value)
	if err != nil {
		return err
	}
	changed := *s
	if to.at[0] == "classes" {
		changed.Classes = s.classes()
	}
	err = edit(reflect.ValueOf(&changed).Elem(), to.at, func(v reflect.Value) error {
		c := newChecker("")
		c.decode(v, to.form, nil, n)
		return c.err(Scenario{})
	})
	if err != nil {
		return err
	}
	changed.dropLeftovers(to.at)
	*s = changed
	return nil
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
	case at[0] == "subscribers" && len(at) == 5 && at[2] == "policy" && (last == "use" || last == "order"):
		policies := s.Subscribers[n-1].Policy
		if p := policies[at[3]]; last == "use" || p.Use == Coalesce {
			policies[at[3]] = p.fitted()
		}
	}
}
