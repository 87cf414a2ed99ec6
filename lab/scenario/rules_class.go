package scenario

import "math"

func (c *checker) class(at place, class Class) {
	c.refuse(class.Kind == "", at.at("kind"), "is missing; use state, hint or command")
	if class.KeyName != "" {
		c.name(at.at("key_name"), class.KeyName)
	}
	if class.Topic != "" {
		c.name(at.at("topic"), class.Topic)
	}
	if class.Payload != nil {
		c.payload(at.at("payload"), *class.Payload)
		c.refuse(class.Body != "" || class.Messages != nil, at.at("payload"), "cannot go with a body, whose lines have their own sizes; remove one of them")
	}
	if class.From != "" {
		c.stage(at, class)
		return
	}
	if class.Kind == Command && class.Keys == 0 && !c.faulty[at.at("keys").key()] {
		const keyless = "means nothing for commands without keys, each of which has a key of its own; remove it, or add keys"
		c.refuse(class.KeyName != "", at.at("key_name"), keyless)
		c.refuse(class.KeyOrder != Cycle, at.at("key_order"), keyless)
	}
	c.refuse(class.Deletes != 0 && (class.Kind == Hint || class.Kind == Command), at.at("deletes"),
		"only a state class deletes keys; remove it, or use kind: state")
	if class.Resend != nil {
		c.resend(at.at("resend"), *class.Resend)
	}
}

const sharelessStage = "cannot go with from, which publishes one event for each that the subscriber completes; remove it"

func (c *checker) stage(at place, class Class) {
	const inherited = "cannot go with from, since each event has the key of the one that it follows; remove it"
	c.refuse(class.Share != 0, at.at("share"), sharelessStage)
	c.refuse(class.Keys != 0, at.at("keys"), inherited)
	c.refuse(class.KeyName != "", at.at("key_name"), inherited)
	c.refuse(class.KeyOrder != "", at.at("key_order"), inherited)
	c.refuse(class.Deletes != 0, at.at("deletes"), inherited)
	c.refuse(class.Resend != nil, at.at("resend"), "cannot go with from, since a stage publishes and does not wait for the outcome; move it to the class that starts the chain")
}

func (c *checker) resend(at place, r Resend) {
	c.refuse(r.Timeout == 0, at.at("timeout"), "is missing; say how long a sender waits before it sends again, such as 2s")
	c.atMost(at.at("attempts"), "attempts to send one event", float64(r.Attempts), maxResends, "use fewer")
	if longest := r.Timeout.Seconds() * math.Pow(r.Backoff, float64(r.Attempts-2)); longest > maxDuration.Seconds() && c.trusts("timeout", "attempts", "backoff") {
		c.addf(at.at("backoff"), "makes the last timeout longer than the limit of %s; lower it, or use fewer attempts", formatDuration(maxDuration))
	}
}
