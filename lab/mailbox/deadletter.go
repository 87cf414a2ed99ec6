package mailbox

import (
	"context"
	"log/slog"
)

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

// keepDeadLetter holds on to a command that DeadLetter would not take. The lock is held.
func (m *Mailbox[T]) keepDeadLetter(letter *failedMessage[T], refusal error) {
	m.recallExpress() // which would pass its key
	m.postpone(&m.deadLetters, m.offerDeadLetters, refusal, letter)
}

// offerDeadLetters goes through the line until one is refused. That one goes to the back, in
// case the fault is its own. One goroutine at a time does so, and a sink that is down costs the
// workers nothing more. The lock is held on entry and on return.
func (m *Mailbox[T]) offerDeadLetters() {
	d := &m.deadLetters
	if d.alarm.clear(); m.offering {
		return
	}
	m.offering = true
	defer func() { m.offering = false }()
	for len(d.line) > 0 && !m.stopped.Load() {
		letter := d.line[0]
		m.unlock()
		it := letter.ticket.Item()
		refusal := m.handOver(withValues(m.handlerContext(m.identify(nil, it)), it.Value.ctx), m.message(it), letter.cause)
		m.mu.Lock()
		if d.line = popFront(d.line); refusal != nil {
			m.keepDeadLetter(letter, refusal)
			return
		}
		d.alarm.clear() // a worker may have set it meanwhile, for a sink that was still down
		if d.refusals = 0; len(d.line) == 0 {
			d.refusal = nil
		}
		m.fail(&letter.ticket, letter.cause, true)
		m.dispatch()
	}
}
