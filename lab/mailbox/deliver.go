package mailbox

import (
	"fmt"
	"runtime/debug"
	"time"
)

// outcome is how the delivery of a batch ended.
type outcome uint8

const (
	completed   outcome = iota
	failed              // every attempt did, and OnFail has been told
	interrupted         // by the end of Shutdown's context
)

// deliver calls the handler until it succeeds, has no attempts left or is stopped.
func (m *Mailbox[T]) deliver(batch []Message[T]) outcome {
	for attempt := 1; !m.stopped.Load(); attempt++ {
		err := m.handle(batch)
		switch {
		case err == nil:
			return completed
		case m.stopped.Load():
			return interrupted
		case !m.retry.Allows(attempt):
			for _, message := range batch {
				m.config.OnFail(message, err)
			}
			return failed
		}
		select {
		case <-time.After(m.retry.Wait(attempt)):
		case <-m.handling.Done():
		}
	}
	return interrupted
}

func (m *Mailbox[T]) handle(batch []Message[T]) (err error) {
	returned := false
	defer func() {
		// Unrecovered, one bad stored command would crash every restart too.
		if !returned {
			err = fmt.Errorf("the handler panicked: %v\n%s", recover(), debug.Stack())
		}
	}()
	if m.config.Handle != nil {
		err = m.config.Handle(m.handling, batch[0])
	} else {
		err = m.config.HandleBatch(m.handling, batch)
	}
	returned = true
	return err
}
