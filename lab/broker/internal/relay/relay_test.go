package relay

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEachWholeFrameIsEditedUnlessItIsTooLarge(t *testing.T) {
	frame := func(body []byte) []byte {
		return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
	}
	length := func(header []byte) int64 { return 4 + int64(binary.BigEndian.Uint32(header)) }
	shout := func(whole []byte) []byte { return frame(bytes.ToUpper(whole[4:])) }
	empty, large := frame(nil), frame(bytes.Repeat([]byte("a"), maxFrame))
	unfinished := frame([]byte("cut off"))[:6]

	var got bytes.Buffer
	Frames(4, length, shout)(&got, bytes.NewReader(slices.Concat(frame([]byte("first")), empty, large, frame([]byte("last")), unfinished)))
	assert.True(t, bytes.Equal(slices.Concat(frame([]byte("FIRST")), empty, large, frame([]byte("LAST"))), got.Bytes()))
}
