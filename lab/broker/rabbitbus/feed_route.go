package rabbitbus

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pressurelab/pressurelab/lab/broker/internal/relay"
)

// What the relay knows of AMQP 0-9-1.
const (
	protocolHeader = "AMQP\x00\x00\x09\x01"
	frameHeader    = 7 // its type, its channel and the size of its payload, after which one byte ends it
	methodFrame    = 1
	queueDeclare   = "\x00\x32\x00\x0a\x00\x00" // the class, the method and a reserved field
)

// addExpiry passes on a program's requests, and adds x-expires to each declaration of the
// feed's queue. Nothing else can make that queue go after a killed run: the server refuses
// a declaration whose arguments differ from the queue's, and AMQP cannot set a policy.
func (f *queueFeed) addExpiry(to io.Writer, from io.Reader) {
	in := bufio.NewReader(from)
	if opening, _ := in.Peek(len(protocolHeader)); string(opening) != protocolHeader {
		_, _ = in.WriteTo(to)
		return
	}
	f.rewriting.Store(true)
	if _, err := io.CopyN(to, in, int64(len(protocolHeader))); err == nil {
		relay.Frames(frameHeader, frameLength, f.withExpiry)(to, in)
	}
}

func frameLength(header []byte) int64 {
	return frameHeader + int64(binary.BigEndian.Uint32(header[3:])) + 1
}

// withExpiry leaves alone a queue that has an expiry of its own, and a stream, which can have none.
func (f *queueFeed) withExpiry(frame []byte) []byte {
	declaration := slices.Concat([]byte(queueDeclare), shortString(f.layout.Topic))
	table, end := frameHeader+len(declaration)+1, len(frame)-1 // after a byte of flags, the table's size and its entries
	if frame[0] != methodFrame || !bytes.HasPrefix(frame[frameHeader:], declaration) || end < table+4 ||
		bytes.Contains(frame[table:], shortString(amqp.QueueTTLArg)) || bytes.Contains(frame[table:], shortString(amqp.QueueTypeStream)) {
		return frame
	}
	entry := binary.BigEndian.AppendUint64(append(shortString(amqp.QueueTTLArg), 'l'), uint64(f.expiry()))
	for _, size := range [][]byte{frame[3:], frame[table:]} {
		binary.BigEndian.PutUint32(size, binary.BigEndian.Uint32(size)+uint32(len(entry)))
	}
	return slices.Insert(frame, end, entry...)
}

func shortString(text string) []byte { return append([]byte{byte(len(text))}, text...) }
