package scenario

import "time"

// consume checks a subscriber whose members share its events.
func (c *checker) consume(at place, sub Subscriber) {
	c.refuse(sub.Count != 0, at.at("count"), "cannot go with members or consume: copies each get every event, and members share them; keep one")
	c.refuse(sub.Bound != nil, at.at("bound"), "cannot go with members or consume, where prefetch bounds what a member holds; remove it")
	for _, class := range sorted(sub.Policy) {
		c.refuse(sub.Policy[class].Admit == ByPublisher, at.at("policy", class, "admit"),
			"cannot be publisher with members or consume, since the bus keeps their events; remove it")
	}
	if c.faulty[at.at("consume", "kind").key()] {
		return
	}
	if b, at := sub.Buffer, at.at("buffer", "on_full"); b != nil {
		c.refuse(sub.Consume.Kind == Log && b.OnFull != DropOldest, at, "a log's buffer is its retention, which can only drop_oldest; use that, or kind: queue")
		c.refuse(b.OnFull == Disconnect, at, "a queue's buffer is its length limit, and has nobody to disconnect; use drop_newest, drop_oldest, reject or block")
	}
	c.consumeFields(at.at("consume"), *sub.Consume)
}

func (c *checker) consumeFields(at place, con Consume) {
	for _, f := range []struct {
		name  string
		given bool
		kind  ConsumeKind
	}{
		{"ack_wait", con.AckWait != 0, Queue},
		{"nack_delay", con.NackDelay != 0, Queue},
		{"max_unacked", con.MaxUnacked != 0, Queue},
		{"partitions", con.Partitions != 0, Log},
		{"commit_every", con.CommitEvery != 0, Log},
		{"poll_limit", con.PollLimit != 0, Log},
		{"session", con.Session != 0, Log},
		{"rebalance", con.Rebalance != 0, Log},
		{"eager", con.Eager, Log},
	} {
		if f.given && f.kind != con.Kind {
			c.addf(at.at(f.name), "is for a %s, and this is a %s; remove it, or use kind: %[1]s", f.kind, con.Kind)
		}
	}
	c.atMost(at.at("attempts"), "deliveries of one event", float64(con.Attempts), maxAttempts, "use fewer, or leave it out for no limit")
	if c.trusts("members") { // which is their default
		c.atMost(at.at("partitions"), "partitions", float64(con.Partitions), maxPartitions, "use fewer")
	}
	c.period(at.at("ack_wait"), con.AckWait)
	c.period(at.at("commit_every"), con.CommitEvery)
	c.period(at.at("poll_limit"), con.PollLimit)
}

// period refuses a timer so short that a run would do little but serve it.
func (c *checker) period(at place, d time.Duration) {
	c.refuse(d > 0 && d < minPeriod, at, "is too short; use "+formatDuration(minPeriod)+" or more")
}
