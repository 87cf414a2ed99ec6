package receipts

import (
	"cmp"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/waits"
)

// usualTakeover is how long a broker usually keeps a killed member's events from the others.
const usualTakeover = 30 * time.Second

// Explain takes a process to be at work, since the lab cannot see what it waits for. One that
// was killed stays out for as long as the broker may wait for it.
func (b *Backlog) Explain(look *waits.Look) {
	look.Idleness = waits.Capacity
	for _, m := range b.members {
		if m.stalls > 0 {
			look.Frozen(b.declared.Workers)
		} else if m.cuts > 0 || b.cfg.Line.Now < m.outUntil {
			look.Absent(waits.Crash, b.declared.Workers)
		}
	}
}

func (b *Backlog) takeover() time.Duration {
	return cmp.Or(b.declared.Consume.Session, b.declared.Consume.AckWait, usualTakeover)
}
