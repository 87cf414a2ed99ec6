// Package document decodes YAML or JSON into Go values by their struct tags. It goes
// on after an error, so that one message can list them all, each with its line.
package document

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v4"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/internal/list"
)

// The limits of docs/limits.md.
const (
	maxMarks      = 120_000 // of the punctuation that starts a value
	maxNesting    = 32
	maxValues     = 250_000 // once aliases are expanded
	bytesPerValue = 64      // longer text counts as several values
)

// A Node is a YAML value with its aliases followed and its scalars left as
// text: the field decides what 010, no or 1_000 means, not YAML.
type Node struct {
	Shape   Shape
	Line    int
	Text    string
	Items   []*Node
	Entries []Entry
	size    int // what it costs to read: its values, long text counting as several
}

type Entry struct {
	Key   string
	Line  int
	Value *Node
}

type Shape string

const (
	Scalar  Shape = "a single value"
	List    Shape = "a list"
	Mapping Shape = "a mapping"
	Null    Shape = "null"
	Blank   Shape = "nothing"
)

// Parse reads the one document of a text.
func Parse(text string) (*Node, error) {
	switch docs, err := ParseAll(text); {
	case err != nil:
		return nil, err
	case len(docs) == 0:
		return &Node{Shape: Blank, Line: 1}, nil
	case len(docs) > 1:
		return nil, input.ErrorAt(docs[1].Line, "a second YAML document starts here; keep one scenario to a file")
	default:
		return docs[0], nil
	}
}

// ParseAll reads the documents of a text that are not empty.
func ParseAll(text string) (roots []*Node, err error) {
	// The parser holds a few hundred bytes for each value, so count them first.
	if strings.Count(text, ",")+strings.Count(text, ":")+strings.Count(text, "-")+strings.Count(text, "?") > maxMarks {
		return nil, fmt.Errorf("the file has more than %s commas, colons, dashes and question marks; %s", humanize.Comma(maxMarks), UseCount)
	}
	if json.Valid([]byte(text)) {
		text = joinSurrogates(text)
	}
	text = versionDirective.ReplaceAllString(text, "${1}1")
	for docs := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		if err := docs.Decode(&doc); err == io.EOF {
			return roots, nil
		} else if err != nil {
			return nil, syntaxError(err, text)
		}
		n, err := anchors{}.follow(doc.Content[0], 0)
		if err != nil {
			return nil, err
		} else if n.Shape != Blank {
			roots = append(roots, n)
		}
	}
}

// versionDirective finds %YAML 1.2, which the parser refuses. The versions differ
// in what a scalar means, and here the field decides that.
var versionDirective = regexp.MustCompile(`\A((?:[ \t]*(?:#.*|%TAG.*)?\n)*%YAML[ \t]+1\.)2\b`)

// jsonEscape matches a surrogate pair, or else the start of any other escape.
var jsonEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\.`)

// joinSurrogates spells out the one escape that JSON has and YAML lacks: the two
// halves in which many encoders write an emoji.
func joinSurrogates(text string) string {
	return jsonEscape.ReplaceAllStringFunc(text, func(escape string) string {
		if len(escape) == len(`\ud83d\ude00`) {
			_ = json.Unmarshal([]byte(`"`+escape+`"`), &escape) // it is part of valid JSON
		}
		return escape
	})
}

// UseCount is the remedy for a document that is too large.
const UseCount = "use count for subscribers that are alike, and a trace for recorded load"

func syntaxError(err error, text string) error {
	bad, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return err
	}
	line, cause := bad.Mark.Line, bad.Message
	if line == 0 { // a character that YAML forbids is found before lines are counted
		line = 1 + strings.Count(text[:min(bad.Mark.Index, len(text))], "\n")
	}
	if from := bad.ContextMark.Line; from > 0 && from != line {
		cause += fmt.Sprintf(", %s from line %d", bad.ContextMsg, from)
	}
	return input.ErrorAt(line, "this is not valid YAML (%s); %s", cause, syntaxRemedy(text, line))
}

// syntaxRemedy looks for the usual causes on the line above and on the first too,
// since the parser often stumbles late.
func syntaxRemedy(text string, line int) string {
	lines := strings.SplitN(text, "\n", line+1)
	for _, n := range []int{line, line - 1, 1} {
		n = max(1, min(n, len(lines)))
		switch content := strings.TrimSpace(lines[n-1]); {
		case strings.HasPrefix(content, "```"):
			return fmt.Sprintf("line %d is a Markdown fence, so remove it", n)
		case strings.HasPrefix(content, "//"):
			return fmt.Sprintf("start the comment on line %d with #", n)
		case strings.Contains(lines[n-1], "\u00a0"), n == line && strings.Contains(lines[n-1], "\t"):
			return fmt.Sprintf("line %d has a tab or a no-break space, so retype it with plain spaces", n)
		}
	}
	return "check the brackets, quotes and indentation"
}

// anchors holds the anchored values that are complete. Since an alias may name
// only those, no value can contain itself.
type anchors map[*yaml.Node]*Node

func (a anchors) follow(from *yaml.Node, depth int) (*Node, error) {
	n := &Node{Shape: Scalar, Line: from.Line, Text: from.Value, size: 1 + len(from.Value)/bytesPerValue}
	switch {
	case depth > maxNesting:
		return nil, input.ErrorAt(n.Line, "values are nested more than %d deep; no field needs that, so check the brackets and the indentation", maxNesting)
	case from.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(from.Tag, "!!"):
		return nil, input.ErrorAt(n.Line, "the YAML tag %s means nothing here; remove it, or put text that starts with ! in quotes", input.Quote(from.Tag))
	case from.Kind == yaml.AliasNode && a[from.Alias] == nil:
		return nil, input.ErrorAt(n.Line, "the alias %s is inside its own anchor; remove it", input.Quote("*"+from.Value))
	case from.Kind == yaml.AliasNode:
		return a[from.Alias], nil
	case from.Kind == yaml.SequenceNode:
		n.Shape = List
	case from.Kind == yaml.MappingNode:
		n.Shape = Mapping
	case from.ShortTag() == "!!null" && from.Value == "":
		n.Shape = Blank
	case from.ShortTag() == "!!null":
		n.Shape = Null
	}
	for _, child := range from.Content {
		item, err := a.follow(child, depth+1)
		if err != nil {
			return nil, err
		}
		if n.size += item.size; n.size > maxValues {
			return nil, input.ErrorAt(child.Line, "the file has more than %s values once its aliases are expanded; %s", humanize.Comma(maxValues), UseCount)
		}
		n.Items = append(n.Items, item)
	}
	if from.Anchor != "" {
		a[from] = n
	}
	if n.Shape == Mapping {
		return n, n.pairUp(from.Content)
	}
	return n, nil
}

// pairUp turns the alternating keys and values of a mapping into its entries,
// and adds those that it merges with <<.
func (n *Node) pairUp(source []*yaml.Node) error {
	var merged []*Node
	seen := map[string]bool{}
	for i := 0; i < len(n.Items); i += 2 {
		key, value := n.Items[i], n.Items[i+1]
		switch {
		case key.Shape == List || key.Shape == Mapping:
			return input.ErrorAt(key.Line, "%s stands where a field's name should; check the brackets, and fill in any {{template}}", key.Shape)
		case source[i].ShortTag() != "!!merge":
			n.Entries = append(n.Entries, Entry{key.Text, source[i].Line, value})
			seen[key.Text] = true
		case value.Shape == List:
			merged = append(merged, value.Items...)
		default:
			merged = append(merged, value)
		}
	}
	for _, m := range merged {
		if m.Shape != Mapping {
			return input.ErrorAt(m.Line, "<< merges mappings, and was given %s; give it an alias such as *base", m.Shape)
		}
		for _, e := range m.Entries {
			if !seen[e.Key] {
				n.Entries = append(n.Entries, e)
				seen[e.Key] = true
			}
		}
	}
	n.Items = nil
	return nil
}

// NodeOf converts what encoding/json has decoded, which keeps no lines.
func NodeOf(value any) *Node {
	n := &Node{Shape: Scalar, Line: 1}
	switch value := value.(type) {
	case nil:
		n.Shape = Null
	case []any:
		n.Shape = List
		n.Items = list.Map(value, NodeOf)
	case map[string]any:
		n.Shape = Mapping
		for _, key := range slices.Sorted(maps.Keys(value)) {
			n.Entries = append(n.Entries, Entry{key, 1, NodeOf(value[key])})
		}
	case string, json.Number, bool:
		n.Text = fmt.Sprint(value)
	}
	return n
}
