package process

import (
	"bytes"
	"regexp"
)

// maxLine bounds the memory that output can take. The rest of a longer line is left out.
const maxLine = 1 << 20

var escape = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]`)

// lines cuts output into lines, of which it skips the empty ones.
type lines struct {
	yield   func([]byte)
	partial []byte
}

func (l *lines) write(output []byte) {
	for {
		end := bytes.IndexAny(output, "\r\n")
		if end < 0 {
			l.keep(output)
			return
		}
		l.keep(output[:end])
		l.end()
		output = output[end+1:]
	}
}

func (l *lines) keep(part []byte) {
	l.partial = append(l.partial, part[:min(len(part), maxLine-len(l.partial))]...)
}

func (l *lines) end() {
	line := l.partial
	if bytes.IndexByte(line, '\x1b') >= 0 {
		line = escape.ReplaceAll(line, nil)
	}
	if l.partial = l.partial[:0]; len(line) > 0 {
		l.yield(line)
	}
}
