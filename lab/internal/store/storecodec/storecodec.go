// Package storecodec turns a stored command into bytes and back. Every store
// uses it, so its layout is part of store format 1 and must not change:
//
//	ID, Class, Tenant, Key   each a uvarint length and that many bytes
//	Seq                      uvarint
//	At                       Unix seconds, then nanoseconds, each a uvarint
//	Data                     the rest
//
// JSON would do, except that it alters a string that is not valid UTF-8.
package storecodec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"time"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// ErrMalformed reports bytes that [Append] did not write.
var ErrMalformed = errors.New("not a stored command")

// MaxSize is a bound on what [Append] adds for r.
func MaxSize(r mailbox.Record) int {
	return 7*binary.MaxVarintLen64 + len(r.ID) + len(r.Class) + len(r.Tenant) + len(r.Key) + len(r.Data)
}

// Append adds the encoding of r to dst.
func Append(dst []byte, r mailbox.Record) []byte {
	for _, text := range [...]string{r.ID, r.Class, r.Tenant, r.Key} {
		dst = append(binary.AppendUvarint(dst, uint64(len(text))), text...)
	}
	for _, number := range [...]uint64{r.Seq, uint64(r.At.Unix()), uint64(r.At.Nanosecond())} {
		dst = binary.AppendUvarint(dst, number)
	}
	return append(dst, r.Data...)
}

// Decode returns a record that shares no memory with src, with its time in UTC.
func Decode(src []byte) (mailbox.Record, error) {
	var r mailbox.Record
	for _, text := range [...]*string{&r.ID, &r.Class, &r.Tenant, &r.Key} {
		var ok bool
		if *text, src, ok = cutText(src); !ok {
			return mailbox.Record{}, ErrMalformed
		}
	}
	var seconds, nanos uint64
	for _, number := range [...]*uint64{&r.Seq, &seconds, &nanos} {
		value, n := binary.Uvarint(src)
		if n <= 0 {
			return mailbox.Record{}, ErrMalformed
		}
		*number, src = value, src[n:]
	}
	r.At = time.Unix(int64(seconds), int64(nanos)).UTC()
	if len(src) > 0 {
		r.Data = bytes.Clone(src)
	}
	return r, nil
}

// AppendAside adds the encoding of a record that has been set aside: the cause
// as a uvarint length and that many bytes, and then the record.
func AppendAside(dst []byte, u mailbox.Unreadable) []byte {
	return Append(append(binary.AppendUvarint(dst, uint64(len(u.Cause))), u.Cause...), u.Record)
}

// DecodeAside is [Decode] for what [AppendAside] wrote.
func DecodeAside(src []byte) (mailbox.Unreadable, error) {
	cause, src, ok := cutText(src)
	if !ok {
		return mailbox.Unreadable{}, ErrMalformed
	}
	record, err := Decode(src)
	return mailbox.Unreadable{Record: record, Cause: cause}, err
}

func cutText(src []byte) (text string, rest []byte, ok bool) {
	length, n := binary.Uvarint(src)
	if n <= 0 || length > uint64(len(src)-n) {
		return "", nil, false
	}
	end := n + int(length)
	return string(src[n:end]), src[end:], true
}
