package mailbox

import (
	"reflect"
	"sync"
)

// spares is the working memory that all mailboxes of one payload type share, so
// that an idle one holds none.
type spares[T any] struct {
	pages   sync.Pool // the queue's
	workers pool[worker[T]]
	runs    pool[run[T]]
	losses  pool[[]loss[T]]
}

var sparesByType sync.Map

func sparesFor[T any]() *spares[T] {
	shared, _ := sparesByType.LoadOrStore(reflect.TypeFor[T](), new(spares[T]))
	return shared.(*spares[T])
}

type pool[E any] struct{ pool sync.Pool }

func (p *pool[E]) put(spare *E) { p.pool.Put(spare) }

func (p *pool[E]) get() *E {
	if spare, ok := p.pool.Get().(*E); ok {
		return spare
	}
	return new(E)
}
