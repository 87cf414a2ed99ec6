package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
)

// callEvery is how often a run asks again who is there.
const callEvery = 100 * time.Millisecond

// roll is the last that was heard from each worker, by its ID.
type roll map[string]presence

// free puts the workers in an order that every run agrees on. Runs that compete
// then meet at the first worker, and one of them gets all that it needs.
func (r roll) free() []presence {
	free := slices.DeleteFunc(slices.Collect(maps.Values(r)), func(p presence) bool { return p.Busy })
	slices.SortFunc(free, func(a, b presence) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return free
}

// hire takes all the workers that the run wants, or none: two runs that each held
// some would wait for each other.
func (f *fleet) hire(ctx context.Context, pool string, wanted int, wait time.Duration) error {
	inbox, err := f.link.SubscribeSync(f.link.NewInbox())
	if err != nil {
		return err
	}
	defer inbox.Unsubscribe()
	heard := roll{}
	for deadline := time.Now().Add(wait); time.Now().Before(deadline); {
		if err := f.link.PublishRequest(poolSubject(pool)+"."+string(call), inbox.Subject, frame(last, []byte("{}"))); err != nil {
			return err
		}
		if err := heard.listen(ctx, inbox); err != nil {
			return err
		}
		if free := heard.free(); len(free) >= wanted && f.hireAll(ctx, free[:wanted], heard) {
			return nil
		}
	}
	free := len(heard.free())
	shortfall := fmt.Sprintf("%d of %d came in %v", free, wanted, wait)
	if busy := len(heard) - free; busy > 0 {
		shortfall += fmt.Sprintf(", not counting %d busy with another run", busy)
	}
	if pool == anyone {
		shortfall += "; start more with: pressure worker --join URL"
	}
	return errors.New(shortfall)
}

// listen takes answers until it is time for the next call. Those that come later
// still count, so a distant worker is found too.
func (r roll) listen(ctx context.Context, inbox *nats.Subscription) error {
	round, cancel := context.WithTimeout(ctx, callEvery)
	defer cancel()
	for round.Err() == nil {
		_, data, err := receive(round, inbox)
		if errors.Is(err, nats.ErrConnectionClosed) || errors.Is(err, nats.ErrBadSubscription) {
			return err
		}
		if p := (presence{}); json.Unmarshal(data, &p) == nil && isID(p.ID) {
			r[p.ID] = p
		}
	}
	return context.Cause(ctx)
}

func (f *fleet) hireAll(ctx context.Context, candidates []presence, heard roll) bool {
	for _, p := range candidates {
		if _, err := hire.ask(ctx, f.link, workerSubject(p.ID), answerLimit, f.Run); err != nil {
			delete(heard, p.ID) // until it answers another call
			f.dismiss()
			return false
		}
		f.remotes = append(f.remotes, newRemote(f, p))
	}
	return true
}
