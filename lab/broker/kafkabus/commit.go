package kafkabus

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
)

// mark lets the next commit cover what is settled. As in Java's client, that is never
// part of a poll, unless the member is leaving.
func (c *consumer) mark(client *kgo.Client, partitions []*partition) {
	c.state.Lock()
	defer c.state.Unlock()
	for _, p := range partitions {
		if p.done != nil && !p.lost && !c.evicted.Load() {
			client.MarkCommitRecords(p.done)
			p.done = nil
		}
	}
}

// commit waits for the end of any rebalance that the member has joined. Only cutting
// the transport cancels it, since that closes the connection which leaving needs.
func (c *consumer) commit(client *kgo.Client) {
	if !c.evicted.Load() {
		c.committed(client.CommitMarkedOffsets(c.member.Transport.Context()))
	}
}

// onCommit hears of the commits that the client makes for commit_every.
func (c *consumer) onCommit(_ *kgo.Client, request *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
	if err == nil {
		for _, t := range response.Topics {
			for _, p := range t.Partitions {
				err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
			}
		}
	}
	if len(request.Topics) > 0 && !errors.Is(err, context.Canceled) {
		c.committed(err)
	}
}

// committed reports a commit that failed. A later one covers it, or the events go again.
func (c *consumer) committed(err error) {
	if err == nil {
		c.group.Recovered()
	} else if c.member.Transport.Context().Err() == nil {
		c.group.Trouble(fmt.Errorf("a commit failed: %s", adapter.Why(err)))
	}
}
