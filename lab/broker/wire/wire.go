// Package wire turns events into a broker's messages and topics, for the lab's
// adapters and for yours. It imports no broker's client.
//
// An adapter that embeds a [Meter] and takes its encoders and decoders from it is
// a bus.Wired, so the report gives its traffic.
//
// A message is the mark "PL1", a byte of flags, the ID, sequence and due time
// as varints, and then the scenario, topic, class, tenant, key and payload,
// each after its length. Nothing may follow.
package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"sync/atomic"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
)

const (
	mark       = "PL1"
	flagDelete = 1

	// A decoder remembers this many names of up to this length, so that a
	// run's usual keys cost no allocation and endless keys no memory.
	maxNames   = 4096
	maxNameLen = 128
)

// ErrMalformed means that a message is not an event.
var ErrMalformed = errors.New("not a pressurelab event")

var loaded = time.Now()

// stopwatch times the first calls, and then one in so many for them all. Reading the
// clock twice costs as much as the work that it times.
type stopwatch struct{ calls uint }

const timeEvery = 31 // a prime, so as not to fall into step with a load

// start returns how many calls this one stands for, which may be none.
func (w *stopwatch) start() (weight, now time.Duration) {
	switch w.calls++; {
	case w.calls <= 8*timeEvery:
		return 1, time.Since(loaded)
	case w.calls%timeEvery == 0:
		return timeEvery, time.Since(loaded)
	}
	return 0, 0
}

func addTime(total *atomic.Int64, weight, start time.Duration) {
	if weight > 0 {
		total.Add(int64(weight * (time.Since(loaded) - start)))
	}
}

// Meter adds up the work of any number of encoders and decoders. Its zero value
// is ready for use.
type Meter struct {
	sent, encoding     atomic.Int64
	_                  [64]byte // keeps a publisher and a subscriber off one cache line
	received, decoding atomic.Int64
}

// Traffic counts whole messages, without the broker's framing. Its times are estimated from a sample.
func (m *Meter) Traffic() bus.Traffic {
	return bus.Traffic{
		SentBytes:     m.sent.Load(),
		ReceivedBytes: m.received.Load(),
		Encoding:      time.Duration(m.encoding.Load()),
		Decoding:      time.Duration(m.decoding.Load()),
	}
}

// Encoder makes messages, for one goroutine at a time.
type Encoder struct {
	meter *Meter
	watch stopwatch
	buf   []byte
}

// Encoder returns an encoder that m counts.
func (m *Meter) Encoder() *Encoder { return &Encoder{meter: m} }

// Encode returns a message that is good until the next call.
func (c *Encoder) Encode(e bus.Event) []byte {
	weight, start := c.watch.start()
	var flags byte
	if e.Delete {
		flags = flagDelete
	}
	b := append(append(c.buf[:0], mark...), flags)
	b = binary.AppendUvarint(b, e.ID)
	b = binary.AppendUvarint(b, e.Sequence)
	b = binary.AppendUvarint(b, uint64(e.Due))
	for _, name := range [...]string{e.Scenario, e.Topic, e.Class, e.Tenant, e.Key} {
		b = appendField(b, name)
	}
	c.buf = appendField(b, e.Payload)
	addTime(&c.meter.encoding, weight, start)
	c.meter.sent.Add(int64(len(c.buf)))
	return c.buf
}

func appendField[T string | []byte](b []byte, field T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(field))), field...)
}

// Decoder reads messages, for one goroutine at a time.
type Decoder struct {
	meter *Meter
	watch stopwatch
	names map[string]string
	last  struct{ scenario, topic, class, tenant, key string }
}

// Decoder returns a decoder that m counts.
func (m *Meter) Decoder() *Decoder { return &Decoder{meter: m, names: map[string]string{}} }

// Decode returns an event whose payload is a part of message, or ErrMalformed.
func (c *Decoder) Decode(message []byte) (bus.Event, error) {
	weight, start := c.watch.start()
	e, err := c.decode(message)
	addTime(&c.meter.decoding, weight, start)
	c.meter.received.Add(int64(len(message)))
	return e, err
}

func (c *Decoder) decode(message []byte) (bus.Event, error) {
	rest, marked := bytes.CutPrefix(message, []byte(mark))
	if !marked {
		return bus.Event{}, ErrMalformed
	}
	r := reader{rest: rest}
	flags := r.number()
	e := bus.Event{
		Delete:   flags == flagDelete,
		ID:       r.number(),
		Sequence: r.number(),
		Due:      time.Duration(r.number()),
		Scenario: c.name(&c.last.scenario, r.field()),
		Topic:    c.name(&c.last.topic, r.field()),
		Class:    c.name(&c.last.class, r.field()),
		Tenant:   c.name(&c.last.tenant, r.field()),
		Key:      c.name(&c.last.key, r.field()),
		Payload:  r.field(),
	}
	if r.short || len(r.rest) > 0 || flags > flagDelete {
		return bus.Event{}, ErrMalformed
	}
	return e, nil
}

// name looks first at what the last event had in that field, which is mostly the same.
func (c *Decoder) name(last *string, b []byte) string {
	if *last == string(b) {
		return *last
	}
	name, known := c.names[string(b)]
	if !known {
		name = string(b)
		if len(c.names) < maxNames && len(name) <= maxNameLen {
			c.names[name] = name
		}
	}
	*last = name
	return name
}

// reader gives zero values for what is not there, and remembers that it did.
type reader struct {
	rest  []byte
	short bool
}

func (r *reader) number() uint64 {
	v, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.short = true
		return 0
	}
	r.rest = r.rest[size:]
	return v
}

func (r *reader) field() []byte {
	size := r.number()
	if size > uint64(len(r.rest)) {
		r.short = true
		return nil
	}
	field := r.rest[:size:size]
	r.rest = r.rest[size:]
	return field
}
