package kafkabus

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
)

// tryTopic asks what the user may do with a topic. It comes before the topic is created,
// since one who may not delete it could not take it back.
func (b *broker) tryTopic(ctx context.Context, name string, t topic) error {
	described, err := b.admin.Metadata(kadm.WithAuthorizedOps(ctx), name)
	if err != nil && !refusal(err) {
		return err
	}
	allowed := described.Topics[name].AuthorizedOperations // a broker need not say
	need := func(operation kadm.ACLOperation, words string) workqueue.Need {
		return workqueue.Need{Name: words, Try: func(context.Context) error {
			if len(allowed) > 0 && !slices.Contains(allowed, operation) {
				return kerr.TopicAuthorizationFailed
			}
			return err
		}}
	}
	needs := []workqueue.Need{need(kadm.OpWrite, "Write on the topic "+name), need(kadm.OpRead, "Read on the topic "+name)}
	if t.keep > 0 {
		needs = append(needs, need(kadm.OpDelete, "Delete on the topic "+name+", to keep the buffer by DeleteRecords"))
	}
	return workqueue.Preflight(ctx, needs...)
}

// tryGroup commits where a group starts, which takes all the permission that a member
// does. A coordinator that is not there yet is for the members to wait for.
func (b *broker) tryGroup(ctx context.Context, name string, start kadm.Offsets) error {
	return workqueue.Preflight(ctx, workqueue.Need{Name: "Read on the group " + name, Try: func(ctx context.Context) error {
		committed, err := b.admin.CommitOffsets(ctx, name, start)
		if err = cmp.Or(err, committed.Error()); refusal(err) {
			return err
		}
		return nil
	}})
}
