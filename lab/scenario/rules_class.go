package scenario

import (
	"math"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

func (c *checker) class(at place, class Class) {
	c.Refuse(class.Kind == "", at.At("kind"), "is missing; use state, hint or command")
	if class.KeyName != "" {
		c.name(at.At("key_name"), class.KeyName)
	}
	if class.Topic != "" {
		c.name(at.At("topic"), class.Topic)
	}
	if class.Payload != nil {
		c.Check(at.At("payload"), input.InRange(*class.Payload, maxPayload, Size.String))
		c.Refuse(class.Body != "" || class.Messages != nil, at.At("payload"), "cannot go with a body, whose lines have their own sizes; remove one of them")
	}
	if class.From != "" {
		c.stage(at, class)
		return
	}
	const unstaged = "is for a class that a subscriber publishes; add from, or remove it"
	c.Refuse(class.On != "" && c.Trusts("from"), at.At("on"), unstaged)
	c.Refuse(class.Delay != 0 && c.Trusts("from"), at.At("delay"), unstaged)
	if class.Kind == Command && class.Keys == 0 && !c.Doubts(at.At("keys")) {
		const keyless = "means nothing for commands without keys, each of which has a key of its own; remove it, or add keys"
		c.Refuse(class.KeyName != "", at.At("key_name"), keyless)
		c.Refuse(class.KeyOrder != Cycle, at.At("key_order"), keyless)
	}
	c.Refuse(class.Deletes != 0 && (class.Kind == Hint || class.Kind == Command), at.At("deletes"),
		"only a state class deletes keys; remove it, or use kind: state")
	if class.Resend != nil {
		c.resend(at.At("resend"), *class.Resend)
	}
}

const sharelessStage = "cannot go with from, which publishes one event for each that the subscriber completes; remove it"

func (c *checker) stage(at place, class Class) {
	const inherited = "cannot go with from, since each event has the key of the one that it follows; remove it"
	c.Refuse(class.Share != 0, at.At("share"), sharelessStage)
	c.Refuse(class.Keys != 0, at.At("keys"), inherited)
	c.Refuse(class.KeyName != "", at.At("key_name"), inherited)
	c.Refuse(class.KeyOrder != "", at.At("key_order"), inherited)
	c.Refuse(class.Deletes != 0, at.At("deletes"), inherited)
	c.Refuse(class.Resend != nil, at.At("resend"), "cannot go with from, since a stage publishes and does not wait for the outcome; move it to the class that starts the chain")
}

func (c *checker) resend(at place, r Resend) {
	c.Refuse(r.Timeout == 0, at.At("timeout"), "is missing; say how long a sender waits before it sends again, such as 2s")
	c.atMost(at.At("attempts"), "attempts to send one event", float64(r.Attempts), maxResends, "use fewer")
	if longest := r.Timeout.Seconds() * math.Pow(r.Backoff, float64(r.Attempts-2)); longest > input.MaxDuration.Seconds() && c.Trusts("timeout", "attempts", "backoff") {
		c.Addf(at.At("backoff"), "makes the last timeout longer than the limit of %s; lower it, or use fewer attempts", input.FormatDuration(input.MaxDuration))
	}
}
