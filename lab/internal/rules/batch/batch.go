// Package batch decides how long a free worker holds back so that its batch may fill.
package batch

import "time"

// Gate is the rule for one pool of workers. They share it, or each would end up
// with a fraction of a batch.
type Gate struct {
	Size int
	Wait time.Duration

	filling bool
	due     time.Duration
}

// Open reports whether a free worker may take a batch now, with so many events
// available. If it may not, Due says when to ask again.
func (g *Gate) Open(now time.Duration, available int) bool {
	switch {
	case available == 0:
		g.filling = false
		return false
	case available >= g.Size || g.Wait == 0:
		g.filling = g.filling && now >= g.due // an overdue batch stays so until it is taken
		return true
	case !g.filling:
		g.filling, g.due = true, now+g.Wait
	}
	return now >= g.due
}

// Due returns when the batch that is filling will go as it is.
func (g *Gate) Due() (at time.Duration, filling bool) { return g.due, g.filling }

// Taken starts the wait afresh for the next batch.
func (g *Gate) Taken() { g.filling = false }
