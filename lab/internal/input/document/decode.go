package document

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

// Decode stores a node in v. It goes on after an error, to find the others.
func (c *Checker) Decode(v reflect.Value, as Form, at Place, n *Node) {
	t := Pointee(v.Type())
	want, example := Scalar, "put it in quotes if it is text"
	switch {
	case t.Kind() == reflect.Slice && IsScalar(t.Elem()):
		want, example = List, "put it in square brackets"
	case t.Kind() == reflect.Slice:
		want, example = List, `start each item with "- "`
	case t.Kind() == reflect.Map:
		want, example = Mapping, "write {NAME: VALUE}"
	case IsSection(t):
		want, example = Mapping, fmt.Sprintf("write fields such as {%s: ...}", FieldsOf(t)[0].Name)
	}
	if n.Shape != want {
		c.Refuse(n.Shape == Blank, at, "has no value; give it one, or leave it out")
		c.Refuse(n.Shape != Blank, at, "needs %s, not %s; %s", want, n.Shape, example)
		if IsSection(t) {
			for _, f := range FieldsOf(t) {
				c.Distrust(at.At(f.Name))
			}
		}
		return
	}

	fresh := reflect.New(t)
	switch {
	case want == List:
		c.decodeList(fresh.Elem(), at, n)
	case IsSection(t):
		c.DecodeSection(fresh.Elem(), at, n)
	case want == Mapping:
		c.decodeMap(fresh.Elem(), as, at, n)
	case !c.Check(at, c.scalar(fresh.Elem(), as, n.Text)):
		return
	}
	if v.Kind() != reflect.Pointer {
		fresh = fresh.Elem()
	}
	v.Set(fresh)
}

func (c *Checker) decodeList(v reflect.Value, at Place, n *Node) {
	for i, item := range n.Items {
		if c.Swamped() {
			return
		}
		c.lines[at.Index(i).key()] = item.Line
		v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		c.Decode(v.Index(i), "", at.Index(i), item)
	}
}

func (c *Checker) decodeMap(v reflect.Value, as Form, at Place, n *Node) {
	for _, e := range n.Entries {
		if c.Swamped() {
			return
		}
		key, err := Key(v.Type(), e.Key)
		if err != nil {
			c.Add(at, e.Line, err.Error())
			continue
		}
		if e.Key = fmt.Sprint(key); e.Value.Shape == Null || !c.claim(at.At(e.Key), e.Line) {
			continue
		}
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
		value := reflect.New(v.Type().Elem()).Elem()
		c.Decode(value, as, at.At(e.Key), e.Value)
		v.SetMapIndex(key, value)
	}
}

// DecodeSection stores a mapping in the fields of v, and leaves the others as they are.
func (c *Checker) DecodeSection(v reflect.Value, at Place, n *Node) {
	for _, e := range n.Entries {
		f, ok := FieldNamed(v.Type(), e.Key)
		if !ok {
			c.unknownField(v.Type(), at, e)
		} else if e.Value.Shape != Null && c.claim(at.At(f.Name), e.Line) {
			c.Decode(v.Field(f.Index), f.Form, at.At(f.Name), e.Value)
		}
	}
}

// claim notes the line of a key, and refuses a second key for the same place.
func (c *Checker) claim(at Place, line int) bool {
	if c.Written(at) {
		c.Add(at, line, fmt.Sprintf("is given twice, first on line %d; keep one", c.Line(at)))
		return false
	}
	c.lines[at.key()] = line
	return true
}

func (c *Checker) unknownField(t reflect.Type, at Place, e Entry) {
	if c.Counting() {
		c.count++
		return
	}
	names := FieldNames(t)
	remedy := input.Suggest(e.Key, names)
	meant, ok := input.Nearest(e.Key, names)
	name, value, joined := strings.Cut(e.Key, ":")
	if f, known := FieldNamed(t, name); known && joined {
		meant, ok, remedy = f.Name, true, fmt.Sprintf("put a space after the colon: %s", input.Quote(name+": "+value))
	} else if e.Value.Shape == Blank && strings.IndexAny(e.Key, "0123456789") == 0 {
		remedy = "a comma ends a value here, so write numbers as 5000 or 1.5"
	}
	c.Add(at, e.Line, fmt.Sprintf("unknown field %s; %s", input.Quote(e.Key), remedy))
	if ok {
		c.Distrust(at.At(meant))
	}
}
