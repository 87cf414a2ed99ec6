package queue

import (
	"slices"
	"sync"
	"time"
)

// ref names a node. Links are numbers so that a backlog of pointer-free items
// costs the garbage collector nothing to scan.
type ref uint32

const none ref = 0

// node is one waiting item.
type node[K comparable, V any] struct {
	item       Item[K, V]
	arrival    uint64        // its place in the one line that all classes share
	since      time.Duration // when the oldest update that it stands for was due
	prev, next ref           // its neighbours in its class
	follower   ref           // the next node set aside for the same key
	chain      ref           // the next node in its bucket of the index
	hash       uint32        // of its key, while it is in the index
	updates    uint32        // how many updates it stands for
	slot       int32         // 1 + its index in the ranking or in the write in flight, or 0
	storage    storage
	aside      bool // passed over because its key was in flight
	vetted     bool // its policy has been applied, and must not be again
}

const (
	pageNodes = 32
	fewPages  = 8
	nodeBytes = 80 // about one node of small items; fixed, so that every platform reports alike

	// An emptied slab is released, unless it is within hoardNodes and was needed
	// once before within linger: a queue that keeps filling and emptying should
	// not keep allocating.
	hoardNodes = 4096
	linger     = time.Second
)

// slab owns the nodes. It grows by the page, so growth never copies a backlog.
type slab[K comparable, V any] struct {
	pages [][]node[K, V] // not pointers to arrays, whose check for nil reads memory that is seldom in the cache
	spare *sync.Pool     // of pages; may be nil
	free  ref            // a list through node.next
	used  ref            // the highest ref given out since the slab was last empty

	grew   bool
	needed time.Duration // when it last emptied after being well used, if it ever grew
}

func (s *slab[K, V]) at(r ref) *node[K, V] {
	return &s.pages[(r-1)/pageNodes][(r-1)%pageNodes]
}

func (s *slab[K, V]) capacity() int { return len(s.pages) * pageNodes }

// alloc returns a node that is zero but for its next link.
func (s *slab[K, V]) alloc() (ref, *node[K, V]) {
	if r := s.free; r != none {
		n := s.at(r)
		s.free = n.next
		return r, n
	}
	if int(s.used) == s.capacity() {
		s.pages = append(s.pages, s.newPage()[:])
	}
	s.used++
	return s.used, s.at(s.used)
}

func (s *slab[K, V]) newPage() *[pageNodes]node[K, V] {
	if s.spare != nil {
		if page, ok := s.spare.Get().(*[pageNodes]node[K, V]); ok {
			return page
		}
	}
	return new([pageNodes]node[K, V])
}

func (s *slab[K, V]) release(r ref, n *node[K, V]) {
	*n = node[K, V]{}
	n.next, s.free = s.free, r
}

// shrink is called when there are several pages and no node is in use. It reports whether it gave any back.
func (s *slab[K, V]) shrink(now time.Duration) bool {
	recurs := s.grew && now-s.needed < linger
	if int(s.used) > s.capacity()/4 {
		s.grew, s.needed = true, now
	}
	s.free, s.used = none, 0
	if recurs && s.capacity() <= hoardNodes {
		return false
	}
	s.giveUp(1)
	return true
}

// giveUp keeps only so many pages. No node is in use.
func (s *slab[K, V]) giveUp(keep int) {
	for i := keep; s.spare != nil && i < min(len(s.pages), hoardNodes/pageNodes); i++ {
		s.spare.Put((*[pageNodes]node[K, V])(s.pages[i]))
	}
	s.pages, s.free, s.used = slices.Delete(s.pages, keep, len(s.pages)), none, 0
	if cap(s.pages) > fewPages {
		s.pages = append([][]node[K, V](nil), s.pages...)
	}
}
