package kafkabus

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
)

var topicPermissions = map[kadm.ACLOperation]string{
	kadm.OpWrite: "Write on the topic %s", kadm.OpRead: "Read on the topic %s", kadm.OpDelete: "Delete on the topic %s, to keep the buffer by DeleteRecords",
}

// tryTopic asks what the user may do with a topic. It comes before the topic is created,
// since one who may not delete it could not take it back.
func (b *broker) tryTopic(ctx context.Context, name string, t topic) error {
	described, err := b.admin.Metadata(kadm.WithAuthorizedOps(ctx), name)
	if err != nil && !refusal(err) {
		return err
	}
	allowed := described.Topics[name].AuthorizedOperations // a broker need not say
	needs := []kadm.ACLOperation{kadm.OpWrite, kadm.OpRead}
	if t.keep > 0 {
		needs = append(needs, kadm.OpDelete)
	}
	return workqueue.Preflight(ctx, needs, func(operation kadm.ACLOperation) error {
		words := fmt.Sprintf(topicPermissions[operation], name)
		if len(allowed) > 0 && !slices.Contains(allowed, operation) {
			return workqueue.Need(words, kerr.TopicAuthorizationFailed)
		}
		return workqueue.Need(words, err)
	})
}

// tryGroup commits where a group starts, which takes all the permission that a member
// does. A coordinator that is not there yet is for the members to wait for.
func (b *broker) tryGroup(ctx context.Context, name string, start kadm.Offsets) error {
	committed, err := b.admin.CommitOffsets(ctx, name, start)
	if err = cmp.Or(err, committed.Error()); refusal(err) {
		return workqueue.Need("Read on the group "+name, err)
	}
	return ctx.Err()
}
