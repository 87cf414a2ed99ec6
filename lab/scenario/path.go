package scenario

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/internal/input/document"
)

// A target is what a path leads to. It need not be there yet.
type target struct {
	at   place
	typ  reflect.Type // never a pointer
	form document.Form
}

// A finder turns the paths of one scenario into targets.
type finder struct {
	names []string
	items map[string][]target // by name
}

func (s Scenario) finder() finder {
	f := finder{items: map[string][]target{}}
	for _, list := range namedLists {
		typ := s.list(list).Type().Elem()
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
	if _, ok := document.FieldNamed(top.typ, first); ok {
		try(top, path)
	}
	for i := range min(len(path), 4*input.MaxName+1) {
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
		return target{}, fmt.Errorf("is only a name; add a dot and one of %s", strings.Join(document.FieldNames(f.items[path][0].typ)[1:], ", "))
	}
	return target{}, unknownStart{first, f}
}

// unknownStart looks for a suggestion only when it is printed.
type unknownStart struct {
	word string
	in   finder
}

func (e unknownStart) Error() string {
	starts := slices.Concat(e.in.names, document.FieldNames(reflect.TypeFor[Scenario]()))
	remedy := input.Suggest(e.word, starts)
	for _, name := range e.in.names {
		if f, ok := document.FieldNamed(e.in.items[name][0].typ, e.word); ok {
			remedy = fmt.Sprintf("say whose it is, as in %s", input.Quote(name+"."+f.Name))
			break
		}
	}
	return fmt.Sprintf("there is no field, phase, subscriber, class or tenant %s; %s", input.Quote(e.word), remedy)
}

func (t target) descend(path string) (target, error) {
	step, rest, more := strings.Cut(path, ".")
	var next reflect.Type
	switch {
	case document.IsSection(t.typ):
		f, ok := document.FieldNamed(t.typ, step)
		if !ok {
			return t, fmt.Errorf("unknown field %s; %s", input.Quote(step), input.Suggest(step, document.FieldNames(t.typ)))
		}
		step, next, t.form = f.Name, t.typ.Field(f.Index).Type, f.Form
	case t.typ.Kind() == reflect.Map:
		// A key may hold dots, and the sections in maps are one field deep.
		step, more, next = path, false, t.typ.Elem()
		if _, err := document.Key(t.typ, path); err != nil {
			return t, err
		}
		if dot := strings.LastIndex(path, "."); dot >= 0 && document.IsSection(next) {
			step, rest, more = path[:dot], path[dot+1:], true
		}
	case t.typ.Kind() == reflect.Slice:
		n, err := strconv.Atoi(step)
		if (err != nil || n < 1) && len(t.at) == 1 {
			return t, fmt.Errorf("a path starts with the name itself; write %s", input.Quote(path))
		} else if err != nil || n < 1 {
			return t, fmt.Errorf("%s is not a position in the list; count from 1", input.Quote(step))
		}
		step, next = strconv.Itoa(n), t.typ.Elem()
	default:
		return t, fmt.Errorf("%s is a single value; remove %s", t.at[len(t.at)-1], input.Quote("."+path))
	}
	t.at, t.typ = t.at.At(step), document.Pointee(next)
	if more {
		return t.descend(rest)
	}
	return t, nil
}

// pathOf spells a place with the names of its phase, subscriber, class or tenant.
func (s Scenario) pathOf(at place) string {
	steps := slices.Clone(at)
	if len(at) > 1 && slices.Contains(namedLists, at[0]) {
		names := s.names(at[0])
		if n, err := strconv.Atoi(at[1]); err == nil && n >= 1 && n <= len(names) && names[n-1] != "" {
			steps = append(place{names[n-1]}, at[2:]...)
		}
	}
	for i, step := range steps {
		steps[i] = input.Bare(step)
	}
	return strings.Join(steps, ".")
}

// Canonical spells a path of [Scenario.Set] with positions in place of names, as in
// subscribers.2.workers, so that two paths to one setting are equal.
func (s Scenario) Canonical(path string) (string, error) {
	to, err := s.finder().find(strings.TrimSpace(path))
	if err != nil {
		return "", fmt.Errorf("%s: %w", input.Bare(path), err)
	}
	return strings.Join(to.at, "."), nil
}
