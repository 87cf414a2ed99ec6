package scenario

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/internal/input/document"
)

// YAML writes the scenario as a file that [Parse] reads back.
func (s Scenario) YAML() ([]byte, error) {
	data, err := s.MarshalJSON()
	if err != nil {
		return nil, err
	}
	var doc yaml.Node
	if err := yaml.Unmarshal(data, &doc); err != nil {
		return nil, err
	}
	restyle(&doc)
	return yaml.Dump(&doc, yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1))
}

// restyle drops the look of JSON, but leaves the innermost sections and lists on one line.
func restyle(n *yaml.Node) {
	if n.Value == "<<" || strings.ContainsAny(n.Value, "\n\t") {
		return // safest in quotes
	}
	n.Style = 0
	if n.Kind != yaml.DocumentNode && len(n.Content) > 0 && !slices.ContainsFunc(n.Content, func(c *yaml.Node) bool { return c.Kind != yaml.ScalarNode }) {
		n.Style = yaml.FlowStyle
	}
	for _, child := range n.Content {
		restyle(child)
	}
}

// MarshalJSON writes the scenario with the names and value forms of a file, so
// the result is a scenario file too.
func (s Scenario) MarshalJSON() ([]byte, error) {
	return json.Marshal(plain(reflect.ValueOf(s)))
}

// UnmarshalJSON undoes [Scenario.MarshalJSON]. It checks each value in itself
// and the lengths of the lists, but not the rules between values. It opens no
// file, so a phase that names a trace comes back with nothing in Recorded, one that
// names rates with no Series, and likewise a body or a service_file.
func (s *Scenario) UnmarshalJSON(data []byte) error {
	var value any
	numbersAsText := json.NewDecoder(bytes.NewReader(data))
	numbersAsText.UseNumber()
	if err := numbersAsText.Decode(&value); err != nil || value == nil {
		return err
	}
	c := newChecker("", nil)
	read, err := c.decodeScenario(document.NodeOf(value))
	if err == nil {
		c.listsFit(read) // or an edited count could make Copies exhaust memory
		err = c.Err(read.pathOf)
	}
	if err == nil {
		*s = read
	}
	return err
}

// An object is a JSON object that keeps the order of its members.
type object []member

type member struct {
	name  string
	value any
}

func (o object) MarshalJSON() ([]byte, error) {
	pairs := make([][]byte, len(o))
	for i, m := range o {
		pair, err := json.Marshal(map[string]any{m.name: m.value})
		if err != nil {
			return nil, err
		}
		pairs[i] = pair[1 : len(pair)-1]
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(pairs, []byte(","))), nil
}

// plain turns part of a scenario into the values that a file spells it with.
func plain(v reflect.Value) any {
	v = reflect.Indirect(v)
	switch x := v.Interface().(type) {
	case time.Duration:
		return input.FormatDuration(x)
	case Amount:
		if x.Share == 0 {
			return x.Count
		}
		return x.String()
	case fmt.Stringer:
		return x.String()
	}
	var members object
	switch v.Kind() {
	case reflect.Slice:
		items := make([]any, v.Len())
		equal := unweighted(v) // a file says so by leaving every share out
		for i := range items {
			items[i] = plain(v.Index(i))
			if equal || isStage(v.Index(i)) && v.Index(i).FieldByName("Share").IsZero() {
				items[i] = slices.DeleteFunc(items[i].(object), func(m member) bool { return m.name == "share" })
			}
		}
		return items
	case reflect.Map:
		for _, key := range document.SortedKeys(v) {
			members = append(members, member{fmt.Sprint(key), plain(v.MapIndex(key))})
		}
	case reflect.Struct:
		for _, f := range document.FieldsOf(v.Type()) {
			if file := f.Tag.Get("from"); file != "" && !v.FieldByName(file).IsZero() {
				continue // the file's name stands for what was read from it
			}
			if value := v.Field(f.Index); !value.IsZero() || !f.Optional && !f.Form.OmitsZero() && value.Kind() != reflect.String {
				members = append(members, member{f.Name, plain(value)})
			}
		}
	default:
		return v.Interface()
	}
	return members
}
