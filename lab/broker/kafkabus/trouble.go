package kafkabus

import (
	"context"
	"errors"
	"net"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
)

// failoverLimit is how long a question may go unanswered. A cluster takes 9 s by default
// to notice that a node has died, and to give its partitions other leaders.
const failoverLimit = 15 * time.Second

// persist asks until the answer is one that asking again would not change. If it gives
// up, it returns what the broker last said.
func persist[T any](ctx context.Context, ask func(context.Context) (T, error)) (_ T, last error) {
	ctx, cancel := context.WithTimeout(ctx, failoverLimit)
	defer cancel()
	for {
		answer, err := ask(ctx)
		if err == nil || refusal(err) {
			return answer, err
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if !adapter.Pause(ctx, adapter.RetryPause) {
			return answer, last
		}
	}
}

// refusal reports whether an error is a broker's reply, and its last word.
func refusal(err error) bool {
	reply, replied := errors.AsType[*kerr.Error](err)
	return replied && !reply.Retriable
}

// retryLog passes on the errors that a producer retries, which it tells only to its log.
// The entry that names a partition's error costs too much to have it written for every
// request, so it is asked for only while a batch is overdue.
type retryLog struct {
	overdue atomic.Bool
	trouble func(error)
}

// retriedReply finds the broker's error in the summary of a produce response.
var retriedReply = regexp.MustCompile(`retrying@[^(]*\(([^}]+)\)\}`)

func (l *retryLog) Level() kgo.LogLevel {
	if l.overdue.Load() {
		return kgo.LogLevelDebug
	}
	return kgo.LogLevelNone
}

func (l *retryLog) Log(_ kgo.LogLevel, _ string, fields ...any) {
	for _, field := range fields {
		switch field := field.(type) {
		case error:
			if _, replied := errors.AsType[*kerr.Error](field); replied || unreachable(field) {
				l.trouble(field)
			}
		case string:
			if found := retriedReply.FindStringSubmatch(field); found != nil {
				l.trouble(errors.New(found[1]))
			}
		}
	}
}

func unreachable(err error) bool {
	op, failed := errors.AsType[*net.OpError](err)
	return failed && op.Op == "dial"
}
