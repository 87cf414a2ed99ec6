package scenario

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v4"
)

// A node is a YAML value with its aliases followed and its scalars left as
// text: the field decides what 010, no or 1_000 means, not YAML.
type node struct {
	shape   shape
	line    int
	text    string
	items   []*node
	entries []entry
	size    int // what it costs to read: its values, long text counting as several
}

type entry struct {
	key   string
	line  int
	value *node
}

type shape string

const (
	scalar  shape = "a single value"
	list    shape = "a list"
	mapping shape = "a mapping"
	null    shape = "null"
	blank   shape = "nothing"
)

// A lineError is a fault after which nothing more of a file can be read.
type lineError struct {
	line int
	text string
}

func (e *lineError) Error() string { return e.text }

func errorAt(line int, format string, args ...any) error {
	return &lineError{line, fmt.Sprintf(format, args...)}
}

// inFile puts a file's name, and the line if it is known, before an error.
func inFile(name string, err error) error {
	if at, ok := errors.AsType[*lineError](err); ok && at.line > 0 {
		return fmt.Errorf("%s:%d: %w", name, at.line, err)
	}
	return fmt.Errorf("%s: %w", name, err)
}

// parseYAML reads the one document of a text.
func parseYAML(text string) (*node, error) {
	// The parser holds a few hundred bytes for each value, so count them first.
	if strings.Count(text, ",")+strings.Count(text, ":")+strings.Count(text, "-")+strings.Count(text, "?") > maxMarks {
		return nil, fmt.Errorf("the file has more than %s commas, colons, dashes and question marks; %s", humanize.Comma(maxMarks), useCount)
	}
	if json.Valid([]byte(text)) {
		text = joinSurrogates(text)
	}
	text = versionDirective.ReplaceAllString(text, "${1}1")
	root := &node{shape: blank, line: 1}
	for docs := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		if err := docs.Decode(&doc); err == io.EOF {
			return root, nil
		} else if err != nil {
			return nil, syntaxError(err, text)
		}
		n, err := anchors{}.follow(doc.Content[0], 0)
		switch {
		case err != nil:
			return nil, err
		case root.shape == blank:
			root = n
		case n.shape != blank:
			return nil, errorAt(n.line, "a second YAML document starts here; keep one scenario to a file")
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

const useCount = "use count for subscribers that are alike, and a trace for recorded load"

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
	return errorAt(line, "this is not valid YAML (%s); %s", cause, syntaxRemedy(text, line))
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
type anchors map[*yaml.Node]*node

func (a anchors) follow(from *yaml.Node, depth int) (*node, error) {
	n := &node{shape: scalar, line: from.Line, text: from.Value, size: 1 + len(from.Value)/bytesPerValue}
	switch {
	case depth > maxNesting:
		return nil, errorAt(n.line, "values are nested more than %d deep; no field needs that, so check the brackets and the indentation", maxNesting)
	case from.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(from.Tag, "!!"):
		return nil, errorAt(n.line, "the YAML tag %s means nothing here; remove it, or put text that starts with ! in quotes", quote(from.Tag))
	case from.Kind == yaml.AliasNode && a[from.Alias] == nil:
		return nil, errorAt(n.line, "the alias %s is inside its own anchor; remove it", quote("*"+from.Value))
	case from.Kind == yaml.AliasNode:
		return a[from.Alias], nil
	case from.Kind == yaml.SequenceNode:
		n.shape = list
	case from.Kind == yaml.MappingNode:
		n.shape = mapping
	case from.ShortTag() == "!!null" && from.Value == "":
		n.shape = blank
	case from.ShortTag() == "!!null":
		n.shape = null
	}
	for _, child := range from.Content {
		item, err := a.follow(child, depth+1)
		if err != nil {
			return nil, err
		}
		if n.size += item.size; n.size > maxValues {
			return nil, errorAt(child.Line, "the file has more than %s values once its aliases are expanded; %s", humanize.Comma(maxValues), useCount)
		}
		n.items = append(n.items, item)
	}
	if from.Anchor != "" {
		a[from] = n
	}
	if n.shape == mapping {
		return n, n.pairUp(from.Content)
	}
	return n, nil
}

// pairUp turns the alternating keys and values of a mapping into its entries,
// and adds those that it merges with <<.
func (n *node) pairUp(source []*yaml.Node) error {
	var merged []*node
	seen := map[string]bool{}
	for i := 0; i < len(n.items); i += 2 {
		key, value := n.items[i], n.items[i+1]
		switch {
		case key.shape == list || key.shape == mapping:
			return errorAt(key.line, "%s stands where a field's name should; check the brackets, and fill in any {{template}}", key.shape)
		case source[i].ShortTag() != "!!merge":
			n.entries = append(n.entries, entry{key.text, source[i].Line, value})
			seen[key.text] = true
		case value.shape == list:
			merged = append(merged, value.items...)
		default:
			merged = append(merged, value)
		}
	}
	for _, m := range merged {
		if m.shape != mapping {
			return errorAt(m.line, "<< merges mappings, and was given %s; give it an alias such as *base", m.shape)
		}
		for _, e := range m.entries {
			if !seen[e.key] {
				n.entries = append(n.entries, e)
				seen[e.key] = true
			}
		}
	}
	n.items = nil
	return nil
}

// nodeOf converts what encoding/json has decoded, which keeps no lines.
func nodeOf(value any) *node {
	n := &node{shape: scalar, line: 1}
	switch value := value.(type) {
	case nil:
		n.shape = null
	case []any:
		n.shape = list
		for _, item := range value {
			n.items = append(n.items, nodeOf(item))
		}
	case map[string]any:
		n.shape = mapping
		for _, key := range sorted(value) {
			n.entries = append(n.entries, entry{key, 1, nodeOf(value[key])})
		}
	case string, json.Number, bool:
		n.text = fmt.Sprint(value)
	}
	return n
}
