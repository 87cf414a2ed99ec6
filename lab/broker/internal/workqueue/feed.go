package workqueue

import (
	"context"
	"fmt"
	"time"

	"github.com/pressurelab/pressurelab/lab/broker/wire"
	"github.com/pressurelab/pressurelab/lab/internal/feed"
)

// feedLimit is generous, since many programs may be starting on the broker's machine.
const feedLimit = time.Minute

// OpenFeed implements [feed.Host].
func (q *queue) OpenFeed(ctx context.Context, spec feed.Spec) (feed.Feed, error) {
	ctx, cancel := context.WithTimeout(ctx, feedLimit)
	defer cancel()
	// The name is one that every broker takes for anything, and is outside the run's other topics.
	name := wire.Topic(q.Setup.Run, spec.Subscriber, "-")
	f, err := q.broker.Feed(ctx, spec, feed.Layout{Topic: name, Group: name + "-group"})
	if err != nil {
		return nil, fmt.Errorf("%v: %w", q, err)
	}
	return f, nil
}
