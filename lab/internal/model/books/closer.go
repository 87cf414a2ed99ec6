package books

import (
	"fmt"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
)

// closer ends the last window of a run that is over, and gives an outcome to the events that have none.
type closer struct {
	*Books
	Closing
}

func (c closer) closeLastWindow(inventory Inventory) {
	open := c.history.window
	if c.line.At, c.line.Now = c.At, c.At; open.Start < c.At {
		c.closeWindow(schedule.Window{Start: open.Start, End: c.At, Phase: open.Phase}, inventory)
	} else {
		c.closeOvertime()
	}
	c.closePhase(open.Phase, max(c.At, open.Start), inventory)
}

// closeOvertime counts in the run's last window what happened once that had ended: at the
// very instant of the end, or before word of the end came from another goroutine or process.
func (c closer) closeOvertime() {
	h, w, windows := &c.history, &c.gauges.window, c.plan.Windows(c.At)
	if c.gauges.foldWindow(); len(windows) == 0 {
		return
	}
	overtime := append(h.samples[len(windows):], report.Sample{Arrived: w.arrived, Completed: w.completed, Deliveries: w.deliveries})
	h.samples = h.samples[:len(windows)]
	last := &h.samples[len(windows)-1]
	for _, more := range overtime {
		last.Arrived, last.Completed, last.Deliveries = last.Arrived+more.Arrived, last.Completed+more.Completed, last.Deliveries+more.Deliveries
	}
	c.ledger.Counts.MergeInto(windows[len(windows)-1].Phase)
}

func (c closer) closeLedger(inventory Inventory) report.Declaration {
	c.leaveHoldings(inventory)
	declaration := c.ledger.Close(c.Publication, c.late())
	c.listGaps()
	return declaration
}

var placeNames = [...]string{
	lease.WithSender: "in the bus", lease.InMailbox: "in the mailbox", lease.InHandler: "in a handler",
	lease.InQueue: "in the queue", lease.InStore: "in the store",
}

// leaveHoldings ends as pending what the queue holds, then the members, and then the senders.
func (c closer) leaveHoldings(inventory Inventory) {
	notable := map[schedule.Ref]lease.Holding{} // the few of a member's that do not just wait in its mailbox
	c.holdings(inventory, func(h lease.Holding) {
		if (h.Place == lease.InHandler || h.Place == lease.InStore || h.MemoryOnly && !c.shared) && h.Place > notable[h.Ref()].Place {
			notable[h.Ref()] = h
		}
		if inventory.Working {
			c.ledger.WouldRepeat(h.Message)
		}
	})
	for _, places := range [][]lease.Place{{lease.InQueue}, {lease.InMailbox, lease.InHandler, lease.InStore}, {lease.WithSender}} {
		for m := range c.ledger.Found(func(found func(schedule.Message)) {
			c.holdings(inventory, func(h lease.Holding) {
				if slices.Contains(places, h.Place) {
					found(h.Message)
				}
			})
		}) {
			h, account := notable[m.Ref()], &c.accounts[m.Class]
			switch h.Place = max(h.Place, places[0]); {
			case h.Place == lease.InStore:
				account.PendingStored++
			case h.Place == lease.InQueue:
				account.PendingInQueue++
			case c.shared && c.ledger.GivenUp(m): // a dead letter, of which a member still has a copy
				c.ledger.Conclude(m)
				continue
			case h.MemoryOnly && !c.shared:
				account.MemoryOnly++
			}
			c.leave(m, placeNames[h.Place])
		}
	}
}

// late says what to do with the events that an outside bus had yet to come to, or nil if it had
// finished or gone quiet. That it still had them is only an inference.
func (c closer) late() func(schedule.Message) {
	quiet := max(time.Second, min(c.plan.Scenario.SLO.Progress, *c.plan.Scenario.Drain/2))
	if !c.cfg.OutsideBus || c.shared || !c.Expired || !c.Bus.excused && c.At-c.Bus.quietSince > quiet {
		return nil
	}
	return func(m schedule.Message) {
		c.accounts[m.Class].PendingInferred++
		c.leave(m, "behind the last that the bus delivered")
	}
}

// leave ends an event as pending. The age that it has reached counts for the whole
// run, or a class that is starved to the end would have the best figures of all.
func (c closer) leave(m schedule.Message, place string) {
	c.ledger.LeavePending(c.At, m, place)
	c.gauges.recordAge(&c.gauges.total, &m, c.At-m.Due)
	c.gauges.recordInSpans(-1, m, c.At-m.Due)
}

// listGaps dates the outages that nobody reported.
func (c closer) listGaps() {
	if limit := c.plan.SLOs[c.declared.Index].HealthyAgeP99; limit > 0 {
		for _, gap := range c.ledger.Gaps(limit) {
			c.Incidents.Add(report.Outage, gap.From, gap.Until, fmt.Sprintf("the bus delivered none of %d events in a row", gap.Events))
		}
	}
}
