package timeline

import (
	"time"

	"github.com/gammazero/deque"
)

// Delay keeps each value for the same length of time. They come out in the order in
// which they went in, so one timer serves them all.
type Delay[T any] struct {
	Length time.Duration
	Timer  Timer // whose Ring must call Release

	waiting deque.Deque[delayed[T]]
}

type delayed[T any] struct {
	value T
	until time.Duration
}

// Add starts a value's delay.
func (d *Delay[T]) Add(l *Timeline, value T) {
	if d.waiting.PushBack(delayed[T]{value, l.At + d.Length}); !d.Timer.Armed() {
		l.Set(&d.Timer, d.waiting.Front().until)
	}
}

// Release passes on the values whose time has come.
func (d *Delay[T]) Release(l *Timeline, to func(T)) {
	for d.waiting.Len() > 0 && d.waiting.Front().until <= l.At {
		to(d.waiting.PopFront().value)
	}
	if d.waiting.Len() > 0 {
		l.Set(&d.Timer, d.waiting.Front().until)
	}
}

// DropWhile forgets values from the front, so that those which no longer matter take no memory.
func (d *Delay[T]) DropWhile(spent func(T) bool) {
	for d.waiting.Len() > 0 && spent(d.waiting.Front().value) {
		d.waiting.PopFront()
	}
}

// Len returns how many values wait, and All yields them.
func (d *Delay[T]) Len() int { return d.waiting.Len() }

func (d *Delay[T]) All(yield func(T) bool) {
	for i := 0; i < d.Len() && yield(d.waiting.At(i).value); i++ {
	}
}
