package mailbox

import (
	"context"
	"log/slog"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/rules/retry"
)

// deadLetterPace spaces the calls of a DeadLetter that keeps failing.
var deadLetterPace = retry.Policy{Backoff: time.Second, Max: time.Minute}

// deadLetters holds the commands that DeadLetter would not take. Each keeps its
// ticket, and so its key, its room and its place in the store. They are offered
// again by one goroutine, so that a sink that is down costs the workers nothing more.
type deadLetters[T any] struct {
	line     []*failedMessage[T]
	refusal  error // the last
	refusals int   // in a row
	offering bool
	timer    *time.Timer
}

// giveUp hands over a message that has no attempts left.
func (m *Mailbox[T]) giveUp(ctx context.Context, message Message[T], cause error) failure {
	if m.config.DeadLetter == nil && m.config.OnFail == nil {
		logFailure("message failed", message, "error", cause)
		return failure{outcome: failed, cause: cause}
	}
	refusal := m.handOver(ctx, message, cause)
	if refusal == nil {
		return failure{outcome: failed, taken: true}
	}
	logFailure("a failed message could not be handed over", message, "cause", cause, "error", refusal)
	if m.config.Classes[m.classNamed(message.Class)].Kind != Command {
		return failure{outcome: failed, cause: cause} // waiting would only hold back newer values
	}
	return failure{outcome: unclaimed, cause: cause, refusal: refusal}
}

func (m *Mailbox[T]) handOver(ctx context.Context, message Message[T], cause error) (err error) {
	if m.config.DeadLetter != nil {
		defer catch("DeadLetter", &err)
		return m.config.DeadLetter(ctx, message, cause)
	}
	defer catch("OnFail", &err)
	m.config.OnFail(message, cause)
	return nil
}

func logFailure[T any](what string, message Message[T], details ...any) {
	slog.Error("mailbox: "+what, append([]any{"class", message.Class, "key", message.Key, "id", message.ID}, details...)...)
}

// keepDeadLetter adds a task to the line. The lock is held.
func (m *Mailbox[T]) keepDeadLetter(t *task[T], f failure) {
	m.recallExpress() // which would pass the task's key
	if m.deadLetters == nil {
		m.deadLetters = &deadLetters[T]{refusals: 1, timer: m.after(deadLetterPace.Wait(1), m.offerDeadLetters)}
	}
	d := m.deadLetters
	d.line, d.refusal = append(d.line, &failedMessage[T]{ticket: t.ticket, cause: f.cause}), f.refusal
}

// offerDeadLetters goes through the line until one is refused. That one goes to the
// back, in case the fault is its own. The lock is held on entry and on return.
func (m *Mailbox[T]) offerDeadLetters() {
	d := m.deadLetters
	if d == nil || d.offering {
		return
	}
	d.offering = true
	defer func() { d.offering = false }()
	for len(d.line) > 0 && !m.stopped.Load() {
		letter := d.line[0]
		m.unlock()
		it := letter.ticket.Item()
		refusal := m.handOver(withValues(m.handlerContext(m.identify(nil, it)), it.Value.ctx), m.message(it), letter.cause)
		m.mu.Lock()
		d.line = popFront(d.line)
		if refusal != nil {
			d.line, d.refusal, d.refusals = append(d.line, letter), refusal, d.refusals+1
			d.timer.Reset(deadLetterPace.Wait(d.refusals))
			return
		}
		d.refusals = 0
		m.fail(&letter.ticket, letter.cause, true)
		m.dispatch()
	}
	if len(d.line) == 0 {
		d.timer.Stop()
		m.deadLetters = nil
	}
}
