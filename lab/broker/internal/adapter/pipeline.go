package adapter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
)

var errDisconnected = errors.New("not connected")

// Sender is one connection to a broker that answers each publish.
type Sender interface {
	// Send writes the whole batch before it waits for the answers. With an
	// error it returns the IDs that the broker did not acknowledge.
	Send(batch []Message) (unacknowledged []uint64, err error)
	Close()
}

// pipeline publishes in batches, so that a round trip is paid once for all the
// events that came due during the last one.
type pipeline struct {
	line    *Line
	note    func(string)
	connect func() (Sender, error)

	queue   chan Message
	lost    atomic.Pointer[chan struct{}] // closed while there is no connection
	closing context.Context
	stop    context.CancelFunc
	done    chan struct{}

	// The events that were accepted, and that the broker may or may not have.
	unknown     int
	first, last uint64
}

// Pipeline is a Publisher with up to window events waiting for their answers
// and as many again waiting to be sent. After a failure it refuses events until
// connect has succeeded again. It repeats none: that could deliver one twice.
func Pipeline(line *Line, note func(string), window int, connect func() (Sender, error)) (Publisher, error) {
	sender, err := connect()
	if err != nil {
		return nil, err
	}
	p := &pipeline{line: line, note: note, connect: connect, queue: make(chan Message, window), done: make(chan struct{})}
	p.closing, p.stop = context.WithCancel(line.ctx)
	p.lost.Store(new(make(chan struct{})))
	go p.run(sender)
	return p, nil
}

func (p *pipeline) Publish(ctx context.Context, m Message) error {
	lost := *p.lost.Load()
	select {
	case <-lost:
		return errDisconnected
	default:
	}
	m.Data = bytes.Clone(m.Data)
	select {
	case p.queue <- m:
		return nil
	case <-lost:
		return errDisconnected
	case <-ctx.Done():
		return ctx.Err()
	case <-p.closing.Done():
		return errClosed
	}
}

func (p *pipeline) Close() {
	p.stop()
	<-p.done
	for len(p.queue) > 0 {
		p.giveUp((<-p.queue).ID)
	}
	if p.unknown > 0 {
		p.note(fmt.Sprintf("the broker never acknowledged %d of the events, from ID %d to ID %d", p.unknown, p.first, p.last))
	}
}

func (p *pipeline) run(sender Sender) {
	defer close(p.done)
	for {
		err := p.sendAll(sender)
		if err != nil {
			close(*p.lost.Load())
		}
		sender.Close()
		if err == nil {
			return
		}
		p.note(Disconnect(err))
		for err != nil {
			if !Pause(p.closing, RetryPause) {
				return
			}
			sender, err = p.connect()
		}
		p.lost.Store(new(make(chan struct{})))
		p.note("reconnected")
	}
}

// sendAll returns at the first failure, or once the queue is empty at Close.
func (p *pipeline) sendAll(sender Sender) error {
	batch := make([]Message, 0, cap(p.queue))
	for {
		select {
		case m := <-p.queue:
			batch = append(batch, m)
		case <-p.closing.Done():
		}
		for len(batch) < cap(batch) && len(p.queue) > 0 {
			batch = append(batch, <-p.queue)
		}
		if len(batch) == 0 {
			return nil
		}
		unacknowledged, err := sender.Send(batch)
		if err != nil {
			p.giveUp(unacknowledged...)
			return err
		}
		clear(batch)
		batch = batch[:0]
	}
}

func (p *pipeline) giveUp(ids ...uint64) {
	for _, id := range ids {
		if p.unknown == 0 {
			p.first = id
		}
		p.unknown++
		p.last = id
	}
}
