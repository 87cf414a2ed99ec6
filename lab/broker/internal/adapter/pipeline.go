package adapter

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// RefusalWait is how long Publish waits to hear whether the broker refuses an event.
const RefusalWait = time.Second

var errDisconnected = errors.New("not connected")

// Refusal is a broker's error reply to a publish: it does not have the event, and
// the connection is sound. Its text is the same for every refusal of its sort.
type Refusal struct{ error }

// Refused marks a broker's reply as a [Refusal].
func Refused(reply error) error { return Refusal{reply} }

// Sender is one connection to a broker that answers each publish.
type Sender interface {
	// Send writes the whole batch before it waits for the answers, and sets one for
	// each message: nil, a Refusal, or the error that cost the connection. The data of a
	// message whose answer is nil is then written over.
	Send(batch []Message, answers []error)

	// Over ends when the connection is known to be lost, and says why.
	Over() context.Context

	Close()
}

// pipeline publishes in batches, so that a round trip is paid once for all the
// events that came due during the last one.
type pipeline struct {
	to      Reporter
	session *Session

	queue   chan request
	trusted sync.Map                      // the topics whose last event the broker took
	lost    atomic.Pointer[chan struct{}] // closed while there is no connection
	closing context.Context
	close   func()
}

// request is a message to send. One without data only marks a place in the queue.
type request struct {
	Message
	buffer *[]byte         // that holds its data
	answer chan error      // nil unless the caller waits
	gone   <-chan struct{} // closed when it no longer does
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Pipeline is a Publisher with up to window events waiting for their answers
// and as many again waiting to be sent. After a failure it refuses events until
// connect has succeeded again. It repeats none: that could deliver one twice.
//
// For a topic's first event, and for as long as the broker refuses them, Publish waits
// for the answer so that it can return the refusal. Any other is reported.
func Pipeline(transport *Transport, to Reporter, window int, connect func() (Sender, error)) (Publisher, error) {
	sender, err := connect()
	if err != nil {
		return nil, err
	}
	p := &pipeline{to: to, queue: make(chan request, window)}
	closing, stop := context.WithCancel(transport.ctx)
	p.closing, p.close = closing, sync.OnceFunc(func() {
		stop()
		<-p.session.done
		p.abandonQueue()
	})
	p.lost.Store(new(make(chan struct{})))
	p.session = NewSession(p.closing, "publisher", transport, &Outage{Begin: p.beginOutage})
	go p.session.reconnect(true, func() (err error) {
		sender, err = connect()
		return err
	}, func() error { return p.sendAll(sender) })
	return p, nil
}

func (p *pipeline) Publish(ctx context.Context, m Message) error {
	r := request{Message: m, buffer: buffers.Get().(*[]byte)}
	*r.buffer = append((*r.buffer)[:0], m.Data...)
	r.Data = *r.buffer
	if _, trusted := p.trusted.Load(m.Topic); trusted {
		return p.enqueue(ctx, r)
	}
	err := p.ask(ctx, r, RefusalWait)
	if errors.Is(err, errUnanswered) {
		p.trusted.Store(m.Topic, true) // a silent broker must not hold up every event
		return nil
	}
	return err
}

func (p *pipeline) Flush() error {
	ctx, cancel := context.WithTimeout(context.Background(), CloseLimit)
	defer cancel()
	err := p.ask(ctx, request{}, CloseLimit)
	if err != nil && p.closing.Err() != nil {
		p.Close() // is under way, and ends with a report of what was never confirmed
	}
	return err
}

var errUnanswered = errors.New("no answer by the end of the run")

func (p *pipeline) ask(ctx context.Context, r request, patience time.Duration) error {
	gone := make(chan struct{})
	defer close(gone)
	r.answer, r.gone = make(chan error), gone
	if err := p.enqueue(ctx, r); err != nil {
		return err
	}
	select {
	case err := <-r.answer:
		return err
	case <-time.After(patience):
	case <-ctx.Done():
	case <-p.session.done:
	}
	return errUnanswered
}

func (p *pipeline) enqueue(ctx context.Context, r request) error {
	lost := *p.lost.Load()
	select {
	case <-lost:
		return errDisconnected
	default:
	}
	select {
	case p.queue <- r: // alone, since a select over several channels locks them all
		return nil
	default:
	}
	select {
	case p.queue <- r:
		return nil
	case <-lost:
		return errDisconnected
	case <-ctx.Done():
		return ctx.Err()
	case <-p.closing.Done():
		return errClosed
	}
}

func (p *pipeline) Close() { p.close() }

func (p *pipeline) abandonQueue() {
	why := errDisconnected
	if p.session.Transport.ctx.Err() != nil {
		why = errUnanswered
	}
	for len(p.queue) > 0 {
		if r := <-p.queue; r.Data != nil {
			p.to.Unconfirmed(r.Topic, why, r.ID)
		}
	}
}

func (p *pipeline) beginOutage(why string) (end func()) {
	close(*p.lost.Load())
	p.to.Note(Disconnect(why))
	return func() {
		p.lost.Store(new(make(chan struct{})))
		p.to.Note("reconnected")
	}
}

// sendAll closes the sender at its first failure, or once the queue is empty at Close.
func (p *pipeline) sendAll(sender Sender) (err error) {
	defer sender.Close()
	window := cap(p.queue)
	requests, batch, answers := make([]request, 0, window), make([]Message, 0, window), make([]error, window)
	for err == nil {
		select {
		case r := <-p.queue:
			requests = append(requests, r)
		case <-p.closing.Done():
		case <-sender.Over().Done():
			if p.closing.Err() == nil {
				return context.Cause(sender.Over())
			}
		}
		for len(requests) < window && len(p.queue) > 0 {
			requests = append(requests, <-p.queue)
		}
		if len(requests) == 0 {
			return nil
		}
		for _, r := range requests {
			if r.Data != nil {
				batch = append(batch, r.Message)
			}
		}
		if len(batch) > 0 {
			sender.Send(batch, answers[:len(batch)])
		}
		err = p.settle(requests, answers)
		clear(requests)
		clear(batch)
		requests, batch = requests[:0], batch[:0]
	}
	return err
}

// settle passes on the answers to a batch, and returns the connection's failure.
func (p *pipeline) settle(requests []request, answers []error) (failure error) {
	var trusted string // the topic of the last event, if the broker took it
	for _, r := range requests {
		if r.Data == nil {
			r.tell(nil)
			continue
		}
		answer := answers[0]
		if answers = answers[1:]; answer == nil { // after a failure the client may still be reading it
			buffers.Put(r.buffer)
		}
		switch _, refused := answer.(Refusal); {
		case refused:
			p.trusted.Delete(r.Topic)
			trusted = ""
		case answer != nil:
			if p.session.Transport.ctx.Err() != nil {
				answer = errUnanswered // the lab hung up, and not the broker
			}
			p.to.Unconfirmed(r.Topic, answer, r.ID)
			failure, answer = cmp.Or(failure, answer), nil
		case r.Topic != trusted:
			p.trusted.LoadOrStore(r.Topic, true)
			trusted = r.Topic
		}
		if !r.tell(answer) && answer != nil {
			p.to.Rejected(r.Topic, answer, r.ID)
		}
	}
	return failure
}

// tell reports whether the caller was still there to hear the answer.
func (r request) tell(answer error) bool {
	if r.answer == nil {
		return false
	}
	select {
	case r.answer <- answer:
		return true
	case <-r.gone:
		return false
	}
}
