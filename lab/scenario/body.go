package scenario

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/pressurelab/pressurelab/lab/internal/list"
)

// Messages are real payloads, which the events of a class carry in turn.
type Messages []string

// Lines returns the messages of a class, or nil if its payloads are made up.
func (c Class) Lines() []string {
	if c.Messages == nil {
		return nil
	}
	return *c.Messages
}

// PayloadOf returns the size of a class's payloads: their mean, if it has a body.
func (s Scenario) PayloadOf(c Class) Size {
	switch lines := c.Lines(); {
	case len(lines) > 0:
		return (bytesIn(lines) + Size(len(lines))/2) / Size(len(lines))
	case c.Payload != nil:
		return *c.Payload
	case s.Payload != nil:
		return *s.Payload
	}
	return defaultPayload
}

func bytesIn(lines []string) Size {
	return list.Sum(lines, func(line string) Size { return Size(len(line)) })
}

var errBodiesTooLarge = fmt.Errorf("the bodies are past the limit of %v or %s lines in all; keep a sample, since the lines are used in turn",
	maxBodySize, humanize.Comma(maxBodyLines))

// readBodies fills in the messages of each class that names a body and has none.
func (c *checker) readBodies(s Scenario) {
	size, lines := Size(0), 0
	for i := range s.Classes {
		class, at := &s.Classes[i], item("classes", i).At("messages")
		if class.Body != "" {
			at = item("classes", i).At("body")
		}
		if class.Body != "" && class.Messages == nil {
			c.readFile(at, class.Body, bodyFile, func(text string) (err error) {
				class.Messages, err = parseBody(text)
				return err
			})
		}
		c.Refuse(class.Messages != nil && len(class.Lines()) == 0, at, "has no message; add one, or leave it out")
		size, lines = size+bytesIn(class.Lines()), lines+len(class.Lines())
		if size > maxBodySize || lines > maxBodyLines {
			c.Addf(at, "%v", errBodiesTooLarge)
			return
		}
	}
}

func parseBody(text string) (*Messages, error) {
	var messages Messages
	for line := range strings.SplitSeq(text, "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		if messages = append(messages, line); len(messages) > maxBodyLines {
			return nil, errBodiesTooLarge
		}
	}
	return &messages, nil
}
