package scenario

import (
	"reflect"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/input/document"
)

// consume checks a subscriber whose members share its events.
func (c *checker) consume(at place, sub Subscriber) {
	c.Refuse(sub.Count != 0, at.At("count"), "cannot go with members or consume: copies each get every event, and members share them; keep one")
	c.Refuse(sub.Bound != nil, at.At("bound"), "cannot go with members or consume, where prefetch bounds what a member holds; remove it")
	for _, class := range sorted(sub.Policy) {
		c.Refuse(sub.Policy[class].Admit == ByPublisher, at.At("policy", class, "admit"),
			"cannot be publisher with members or consume, since the bus keeps their events; remove it")
	}
	if c.Doubts(at.At("consume", "kind")) {
		return
	}
	if b, at := sub.Buffer, at.At("buffer", "on_full"); b != nil {
		c.Refuse(sub.Consume.Kind == Log && b.OnFull != DropOldest, at, "a log's buffer is its retention, which can only drop_oldest; use that, or kind: queue")
		c.Refuse(b.OnFull == Disconnect, at, "a queue's buffer is its length limit, and has nobody to disconnect; use drop_newest, drop_oldest, reject or block")
	}
	c.consumeFields(at.At("consume"), *sub.Consume)
}

func (c *checker) consumeFields(at place, con Consume) {
	for _, f := range document.FieldsOf(reflect.TypeOf(con)) {
		kind, given := ConsumeKind(f.Tag.Get("only")), !reflect.ValueOf(con).Field(f.Index).IsZero()
		c.Refuse(given && kind != "" && kind != con.Kind, at.At(f.Name), "is for a %s, and this is a %s; remove it, or use kind: %[1]s", kind, con.Kind)
	}
	c.atMost(at.At("attempts"), "deliveries of one event", float64(con.Attempts), maxAttempts, "use fewer, or leave it out for no limit")
	if c.Trusts("members", "max") { // which is their default
		c.atMost(at.At("partitions"), "partitions", float64(con.Partitions), maxPartitions, "use fewer")
	}
	c.Refuse(con.FIFO && con.Ack == AckBefore, at.At("fifo"), "cannot go with ack: before, which frees a key before its event is handled; remove one of them")
	c.period(at.At("ack_wait"), con.AckWait)
	c.period(at.At("commit_every"), con.CommitEvery)
	c.period(at.At("poll_limit"), con.PollLimit)
}

// period refuses a timer so short that a run would do little but serve it.
func (c *checker) period(at place, d time.Duration) {
	c.Refuse(d > 0 && d < minPeriod, at, "is too short; use %v or more", minPeriod)
}
