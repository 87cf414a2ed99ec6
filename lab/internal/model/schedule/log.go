package schedule

import "sync"

// PageSize is the number of messages on a full page.
const PageSize = 1024

// spareLimit bounds the pages kept for reuse, so that a drained backlog's
// memory goes back to the runtime.
const spareLimit = 4

// Log is a plan's messages, made a page at a time when first wanted and
// forgotten when every reader has closed the page. It is safe for concurrent use.
type Log struct {
	Plan *Plan

	mu        sync.Mutex
	generator *generator
	readers   int
	made      int
	open      map[int]*Page
	spare     []*Page
}

// Page holds the messages from ID Index*PageSize+1 on.
type Page struct {
	Index    int
	Messages []Message
	readers  int
}

// NewLog returns the log of a plan for a fixed number of readers.
func NewLog(p *Plan, readers int) *Log {
	return &Log{Plan: p, generator: newGenerator(p), readers: readers, open: map[int]*Page{}}
}

// Open returns a page that the plan has and that this reader has not closed.
func (l *Log) Open(index int) *Page {
	l.mu.Lock()
	defer l.mu.Unlock()
	for ; l.made <= index; l.made++ {
		page := l.blankPage()
		page.Index, page.readers = l.made, l.readers
		page.Messages = page.Messages[:min(PageSize, int(l.Plan.Events)-l.made*PageSize)]
		l.generator.fill(page.Messages)
		l.open[l.made] = page
	}
	return l.open[index]
}

// Close says that one reader will not look at the page again.
func (l *Log) Close(page *Page) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if page.readers--; page.readers > 0 {
		return
	}
	delete(l.open, page.Index)
	if len(l.spare) < spareLimit {
		l.spare = append(l.spare, page)
	}
}

func (l *Log) blankPage() *Page {
	last := len(l.spare) - 1
	if last < 0 {
		return &Page{Messages: make([]Message, PageSize)}
	}
	page := l.spare[last]
	l.spare = l.spare[:last]
	return page
}

// Reader goes through a log once, in order.
type Reader struct {
	log  *Log
	page *Page
	rest []Message
	read uint32
}

// NewReader returns one of the readers that the log was made for.
func (l *Log) NewReader() *Reader { return &Reader{log: l} }

// Peek returns some of the next messages, or none at the end of the plan. They
// are valid until they are skipped and Peek is called again.
func (r *Reader) Peek() []Message {
	if len(r.rest) == 0 && r.read < r.log.Plan.Events {
		if r.page != nil {
			r.log.Close(r.page)
		}
		r.page = r.log.Open(int(r.read / PageSize))
		r.rest = r.page.Messages
	}
	return r.rest
}

// Skip moves past n of the messages that Peek returned.
func (r *Reader) Skip(n int) {
	r.rest = r.rest[n:]
	r.read += uint32(n)
}
