package backlog

import (
	"cmp"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// DeadLettered is the cause of failure of an event that has had all its deliveries.
const DeadLettered = "dead-lettered"

// exhausted reports whether so many deliveries are all that an event gets.
func (c *common) exhausted(deliveries int) bool { return c.Attempts > 0 && deliveries >= c.Attempts }

// Repeats implements Backlog. A log cannot take one event back.
func (c *common) Repeats(deliveries int) bool {
	return c.Kind == scenario.Log && !c.exhausted(deliveries)
}

// DeadLetter implements Backlog, for every kind. A lease that is still out may yet complete the event.
func (c *common) DeadLetter(m schedule.Message) { c.Books.Expect(m, ledger.Failed, DeadLettered) }

// brokersAttempts is the fewest deliveries that pass for a broker's own limit.
const brokersAttempts = 10

// DeadLetter takes a broker's word only if the event can have had its attempts. One
// delivery may go unseen each time that a member parts from the bus.
func (b *Broker) DeadLetter(m schedule.Message) {
	if b.Books.Deliveries(m)+int64(b.partings) >= int64(cmp.Or(b.Attempts, brokersAttempts)) {
		b.common.DeadLetter(m)
	} else {
		b.Books.Expect(m, ledger.Dropped, "dead-lettered before it had its attempts")
	}
}
