package scenario

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// A node is a YAML value with its aliases followed and its scalars left as
// text: the field decides what 010, no or 1_000 means, not YAML.
type node struct {
	shape   shape
	line    int
	text    string
	items   []*node
	entries []entry
	size    int // values in it, itself included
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
	if at, ok := errors.AsType[*lineError](err); ok {
		return fmt.Errorf("%s:%d: %w", name, at.line, err)
	}
	return fmt.Errorf("%s: %w", name, err)
}

// parseYAML reads the one document of a text.
func parseYAML(text string) (*node, error) {
	tokens := lexer.Tokenize(text)
	if err := checkTokens(tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if at, ok := errors.AsType[yaml.Error](err); ok && at.GetToken() != nil {
		return nil, errorAt(at.GetToken().Position.Line,
			"this is not valid YAML (%s); check the brackets and quotes, and indent with spaces", at.GetMessage())
	} else if err != nil {
		return nil, err
	}
	docs := slices.DeleteFunc(file.Docs, func(d *ast.DocumentNode) bool {
		return d.Body == nil || d.Body.Type() == ast.DirectiveType
	})
	switch len(docs) {
	case 0:
		return &node{shape: blank, line: 1}, nil
	case 1:
		return anchors{}.follow(docs[0].Body)
	}
	return nil, errorAt(lineOf(docs[1].Body), "a second YAML document starts here; keep one scenario to a file")
}

// checkTokens refuses what would make the parser slow, before it runs.
func checkTokens(tokens token.Tokens) error {
	if len(tokens) > maxTokens {
		return errorAt(tokens[maxTokens].Position.Line,
			"the file has more than %s words and marks; use count for subscribers that are alike", humanize.Comma(maxTokens))
	}
	var brackets int
	var indents []int // the columns of the open block collections
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(0, brackets-1)
		case token.SequenceEntryType, token.MappingKeyType, token.MappingValueType:
			column := t.Position.Column
			if t.Type == token.MappingValueType && t.Prev != nil {
				column = t.Prev.Position.Column
			}
			if brackets == 0 {
				open, _ := slices.BinarySearch(indents, column)
				indents = append(indents[:open], column)
			}
		}
		if brackets+len(indents) > maxNesting {
			return errorAt(t.Position.Line, "values are nested more than %d deep; no field needs that, so check the brackets and the indentation", maxNesting)
		}
	}
	return nil
}

func lineOf(n ast.Node) int { return n.GetToken().Position.Line }

// anchors holds the values that an alias may name. An anchor enters only once
// its value is complete, so no value can contain itself.
type anchors map[string]*node

func (a anchors) follow(from ast.Node) (*node, error) {
	if from == nil {
		return &node{shape: blank, size: 1}, nil
	}
	n := &node{shape: scalar, line: lineOf(from), size: 1}
	switch from := from.(type) {
	case *ast.AnchorNode:
		value, err := a.follow(from.Value)
		a[from.Name.GetToken().Value] = value
		return value, err
	case *ast.AliasNode:
		name := from.Value.GetToken().Value
		if a[name] == nil {
			return nil, errorAt(n.line, "the alias %s has no anchor before it; define one, or put text that starts with * in quotes", quote("*"+name))
		}
		return a[name], nil
	case *ast.TagNode:
		return nil, errorAt(n.line, "the YAML tag %s means nothing here; remove it, or put text that starts with ! in quotes", quote(from.Start.Value))
	case *ast.MappingKeyNode:
		return a.follow(from.Value)
	case *ast.NullNode:
		n.shape = null
		if from.Token.Type == token.ImplicitNullType {
			n.shape = blank
		}
	case *ast.LiteralNode:
		n.text = from.Value.Value
	case *ast.SequenceNode:
		n.shape = list
		for _, value := range from.Values {
			item, err := a.child(n, value)
			if err != nil {
				return nil, err
			}
			n.items = append(n.items, item)
		}
	case *ast.MappingNode:
		return n, a.fill(n, from.Values...)
	case *ast.MappingValueNode:
		return n, a.fill(n, from)
	default:
		n.text = from.GetToken().Value
	}
	return n, nil
}

// child follows a value inside parent, and counts it at its expanded size.
func (a anchors) child(parent *node, from ast.Node) (*node, error) {
	n, err := a.follow(from)
	if err != nil {
		return nil, err
	}
	if parent.size += n.size; parent.size > maxValues {
		return nil, errorAt(parent.line, "aliases expand to more than %s values; use count for subscribers that are alike", humanize.Comma(maxValues))
	}
	return n, nil
}

// fill makes n a mapping of these pairs, and of those that they merge with <<.
func (a anchors) fill(n *node, pairs ...*ast.MappingValueNode) error {
	n.shape = mapping
	var merged []*node
	seen := map[string]bool{}
	for _, pair := range pairs {
		key, err := a.follow(pair.Key)
		if err != nil {
			return err
		}
		value, err := a.child(n, pair.Value)
		if err != nil {
			return err
		}
		switch {
		case !pair.Key.IsMergeKey() || pair.Key.Type() != ast.MergeKeyType:
			if key.shape == null {
				key.text = strings.TrimSpace(pair.Key.GetToken().Value)
			}
			n.entries = append(n.entries, entry{key.text, lineOf(pair.Key), value})
			seen[key.text] = true
		case value.shape == list:
			merged = append(merged, value.items...)
		default:
			merged = append(merged, value)
		}
	}
	for _, m := range merged {
		if m.shape != mapping {
			return errorAt(n.line, "<< merges mappings, and was given %s; give it an alias such as *base", m.shape)
		}
		for _, e := range m.entries {
			if !seen[e.key] {
				n.entries = append(n.entries, e)
				seen[e.key] = true
			}
		}
	}
	return nil
}
