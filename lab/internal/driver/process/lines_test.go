package process

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOutputIsCutIntoPlainLinesOfBoundedLength(t *testing.T) {
	var got []string
	l := lines{yield: func(line []byte) { got = append(got, string(line)) }}
	for _, output := range []string{"one\r\n\r\ntw", "o\n\x1b[1;32mgreen\x1b[0m\rlast"} {
		l.write([]byte(output))
	}
	l.end()
	assert.Equal(t, []string{"one", "two", "green", "last"}, got)

	for range 5 {
		l.write(bytes.Repeat([]byte("x"), maxLine))
	}
	l.write([]byte("\nnext\n"))
	assert.Len(t, got[4], maxLine)
	assert.Equal(t, []string{"next"}, got[5:])
}
