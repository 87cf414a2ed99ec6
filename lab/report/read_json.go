package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync"

	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// A source is a stream of JSON that can put a line number on an error.
type source struct {
	*json.Decoder
	read lineCount // in all that the decoder has taken, decoded or not
}

func newSource(in io.Reader) *source {
	s := &source{}
	s.Decoder = json.NewDecoder(io.TeeReader(in, &s.read))
	return s
}

type lineCount int

func (n *lineCount) Write(text []byte) (int, error) {
	*n += lineCount(linesIn(text))
	return len(text), nil
}

func linesIn(text []byte) int { return bytes.Count(text, []byte("\n")) }

// line is that of the decoder's position.
func (s *source) line() int {
	var ahead lineCount
	io.Copy(&ahead, s.Buffered())
	return 1 + int(s.read-ahead)
}

// syntaxLine is that of the syntax error which the decoder has just met. It stands
// at the start of the bad value, and the error's own offset leaves out tokens.
func (s *source) syntaxLine() int {
	err := json.NewDecoder(s.Buffered()).Decode(new(json.RawMessage))
	var before lineCount
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		io.CopyN(&before, s.Buffered(), syntax.Offset-1)
	}
	return s.line() + int(before)
}

// unmarshal stores text, which ends where the decoder stands, in target.
func (s *source) unmarshal(text []byte, target any) error {
	err := json.Unmarshal(text, target)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return s.misfit(text[min(int(mistyped.Offset), len(text)):], mistyped.Field, mistyped.Value)
	}
	if err != nil {
		return err
	}
	return s.refuseNull(text)
}

// refuseNull finds a null that encoding/json would silently read as zero.
func (s *source) refuseNull(text []byte) error {
	for {
		before, after, found := bytes.Cut(text, []byte("null"))
		if !found {
			return nil
		}
		if before, ok := bytes.CutSuffix(bytes.TrimRight(before, ": \t\r\n"), []byte(`"`)); ok {
			if name := string(before[bytes.LastIndexByte(before, '"')+1:]); neverNull()[name] {
				return s.misfit(after, name, "null")
			}
		}
		text = after
	}
}

// misfit is the error of a value that has rest between it and the decoder's position.
func (s *source) misfit(rest []byte, field, value string) error {
	return fmt.Errorf("line %d: the field %s cannot hold this %s", s.line()-linesIn(rest), layout.Name(field), value)
}

// neverNull holds the JSON names of a report's fields that have no nil.
var neverNull = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{}
	var visit func(reflect.Type) (nilable bool)
	visit = func(t reflect.Type) bool {
		switch kind := t.Kind(); {
		case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Map:
			visit(t.Elem())
			return true
		case kind == reflect.Struct && t != reflect.TypeFor[scenario.Scenario]():
			for f := range t.Fields() {
				if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); !visit(f.Type) && name != "" {
					names[name] = true
				}
			}
		}
		return false
	}
	visit(reflect.TypeFor[Report]())
	return names
})
