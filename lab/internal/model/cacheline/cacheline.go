// Package cacheline keeps the small things that one subscriber writes for every event
// away from what another reads on another core.
package cacheline

import "unsafe"

const size = 64

// Make returns a slice of length n that shares no cache line. It relies on the allocator
// aligning an object whose size is a small multiple of one.
func Make[T any](n int) []T {
	each := int(unsafe.Sizeof(*new(T)))
	room := max(n, 1)
	for room*each%size != 0 {
		room++
	}
	return make([]T, n, room)
}
