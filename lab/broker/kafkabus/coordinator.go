package kafkabus

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// askCoordinator is the way for every question about a group, which need not exist. The
// client forgets a coordinator that has died when a heartbeat cannot connect, but not when
// a request about offsets or whole groups cannot.
func (b *broker) askCoordinator(ctx context.Context, group string, ask func() error) error {
	err := ask()
	if _, replied := errors.AsType[*kerr.Error](err); err != nil && !replied {
		beat := kmsg.NewPtrHeartbeatRequest()
		beat.Group = group
		_, _ = beat.RequestWith(ctx, b.manager) // it is from no member, so it is refused
		err = ask()
	}
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil
	}
	return err
}

func (b *broker) commits(ctx context.Context, group string) (offsets kadm.OffsetResponses, err error) {
	err = b.askCoordinator(ctx, group, func() (err error) {
		offsets, err = b.admin.FetchOffsets(ctx, group)
		return cmp.Or(err, offsets.Error())
	})
	return offsets, err
}

type groupState struct {
	exists, rebalancing bool
	session             time.Duration // if the broker sets it, and not the client
	members             []kmsg.LeaveGroupRequestMember
}

// describe asks about a classic group, and then about one of the newer protocol.
func (b *broker) describe(ctx context.Context, name string) (state groupState, err error) {
	err = b.askCoordinator(ctx, name, func() error {
		classic, err := b.admin.DescribeGroups(ctx, name)
		group := classic[name]
		if err = cmp.Or(err, group.Err); err == nil && group.State != "Dead" {
			state.exists, state.rebalancing = true, strings.HasSuffix(group.State, "Rebalance")
			for _, m := range group.Members {
				state.members = append(state.members, kmsg.LeaveGroupRequestMember{MemberID: m.MemberID})
			}
		}
		return err
	})
	if err != nil || state.exists {
		return state, err
	}
	newer, _ := b.admin.DescribeConsumerGroups(ctx, name) // an older broker has none
	if group, ok := newer[name]; ok && group.Err == nil {
		state.exists, state.rebalancing = true, group.State == "Assigning" || group.State == "Reconciling"
		state.session = time.Duration(b.limits["group.consumer.session.timeout.ms"]) * time.Millisecond
		for _, m := range group.Members {
			state.members = append(state.members, kmsg.LeaveGroupRequestMember{MemberID: m.MemberID})
		}
	}
	return state, nil
}

// removeGroup puts out any members that crashed, which would keep the group for a session.
func (b *broker) removeGroup(ctx context.Context, name string) error {
	return b.askCoordinator(ctx, name, func() error {
		_, err := b.admin.DeleteGroup(ctx, name)
		if errors.Is(err, kerr.NonEmptyGroup) {
			// The second deletion tells whether these worked.
			group, _ := b.describe(ctx, name)
			_, _ = (&kmsg.LeaveGroupRequest{Group: name, Members: group.members}).RequestWith(ctx, b.manager)
			_, err = b.admin.DeleteGroup(ctx, name)
		}
		return err
	})
}
