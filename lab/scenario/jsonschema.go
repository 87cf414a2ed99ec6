package scenario

import (
	_ "embed"
	"encoding/json"
	"reflect"
	"slices"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/pressurelab/pressurelab/lab/internal/input/document"
	"github.com/pressurelab/pressurelab/lab/internal/list"
)

// descriptions has a line for each field, under the name of its type.
//
//go:embed descriptions.yaml
var descriptions []byte

// JSONSchema returns a schema of scenario files, for editors to complete and check
// them by. It knows each field, but not the rules between fields, and it takes fields
// and choices only in lower case.
func JSONSchema() ([]byte, error) {
	w := schemaWriter{definitions: map[string]object{}}
	if err := yaml.Unmarshal(descriptions, &w.descriptions); err != nil {
		return nil, err
	}
	top := w.section(reflect.TypeFor[Scenario]())
	text, err := json.MarshalIndent(slices.Concat(
		object{{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "pressurelab scenario"}, {"type", "object"}},
		top,
		object{{"definitions", w.definitions}},
	), "", "  ")
	return append(text, '\n'), err
}

type schemaWriter struct {
	descriptions map[string]map[string]string
	definitions  map[string]object
}

func (w schemaWriter) section(t reflect.Type) object {
	var properties object
	var required []string
	for _, f := range document.FieldsOf(t) {
		described := object{{"description", w.descriptions[t.Name()][f.Name]}}
		properties = append(properties, member{f.Name, append(described, w.value(t.Field(f.Index).Type, f.Form)...)})
		if _, ok := f.Tag.Lookup("required"); ok {
			required = append(required, f.Name)
		}
	}
	schema := object{{"properties", properties}, {"additionalProperties", false}}
	if required != nil {
		schema = append(schema, member{"required", required})
	}
	return schema
}

// value admits null everywhere, which is the same as leaving a field out.
func (w schemaWriter) value(t reflect.Type, as document.Form) object {
	t = document.Pointee(t)
	of := func(types ...string) member { return member{"type", append(types, "null")} }
	switch {
	case document.IsSection(t):
		w.definitions[t.Name()] = append(object{of("object")}, w.section(t)...)
		// Beside a bare $ref, a description would be ignored.
		return object{{"allOf", []object{{{"$ref", "#/definitions/" + t.Name()}}}}}
	case t.Kind() == reflect.Slice:
		return object{of("array"), {"items", w.value(t.Elem(), as)}}
	case t.Kind() == reflect.Map:
		return object{of("object"), {"additionalProperties", w.value(t.Elem(), as)}}
	case choices[t] != nil:
		values := list.Map(choices[t], func(word string) *string { return &word })
		return object{{"enum", append(values, nil)}}
	case t.Kind() == reflect.String:
		return object{of("string", "number", "boolean")} // any of them is read as text
	case t.Kind() == reflect.Bool:
		return object{of("boolean", "string"), {"pattern", "^(true|false|yes|no|on|off)$"}}
	}

	// A quantity is a number, or text that starts with one.
	schema := object{of("number", "string"), {"pattern", `^\+?\.?[0-9]`}, {"minimum", 0}}
	if as.OmitsZero() {
		schema[2].name = "exclusiveMinimum"
	}
	if t == reflect.TypeFor[time.Duration]() {
		return append(schema, member{"maximum", 0}) // any other number needs a unit
	} else if as == document.Fraction || as == document.Allowance {
		return append(schema, member{"maximum", 1})
	}
	return schema
}
