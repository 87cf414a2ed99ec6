package rabbitbus

import (
	"context"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// watchDeadLetters declares, as they come, the events that the group's queue drops or gives up.
func (l *backlog) watchDeadLetters() {
	stopping, stop := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	l.stopWatching = func() {
		stop()
		watching.Wait()
	}
	watching.Go(func() { l.watch(stopping) })
}

// watch stops between two reads, since one that is cut short loses what it took.
func (l *backlog) watch(stopping context.Context) {
	ctx, cut := context.WithCancel(context.Background())
	defer cut()
	context.AfterFunc(stopping, func() {
		adapter.Pause(ctx, adapter.CloseLimit/2)
		cut()
	})
	for {
		last := stopping.Err() != nil
		err := l.manage(ctx, func(s *session) error {
			for {
				last = !adapter.Pause(stopping, pollEvery)
				if err := drain(s.Channel, l.deadQueue(), true, l.giveUp); err != nil || last {
					return err
				}
			}
		})
		if last {
			l.caughtUp = err == nil
			return
		}
		adapter.Pause(stopping, adapter.RetryPause) // the members report an outage, and Remaining any other trouble
	}
}

func (l *backlog) giveUp(letter amqp.Delivery) {
	if spent(letter) {
		l.group.GiveUp(letter.Body, bus.DeadLettered, workqueue.DeadLettered)
	} else {
		l.group.GiveUp(letter.Body, l.group.Overflow(), workqueue.Full)
	}
}

func spent(letter amqp.Delivery) bool {
	return letter.Headers["x-first-death-reason"] == "delivery_limit"
}

// lateLetters reads what came after the watch. The members left in that time because the
// run was over, and what they handed back may have had its last attempt, or overfilled
// the queue. Those events were still pending when the run ended.
func (l *backlog) lateLetters(s *session, yield func([]byte)) error {
	return drain(s.Channel, l.deadQueue(), true, func(letter amqp.Delivery) {
		if buffer := l.group.Buffer; l.caughtUp && (spent(letter) || buffer != nil && buffer.OnFull == scenario.DropOldest) {
			yield(letter.Body)
		} else {
			l.giveUp(letter)
		}
	})
}
