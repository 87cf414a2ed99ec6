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

// deadLetters is the queue that takes what a group's queue drops or gives up, and a
// goroutine that declares each as it comes.
type deadLetters struct {
	queue string
	group *workqueue.Group

	stopWatching context.CancelFunc
	watching     sync.WaitGroup
	caughtUp     bool // its last read was whole, and began after it was told to stop
}

func (b *broker) watchDeadLetters(queue string, g *workqueue.Group) *deadLetters {
	stopping, stop := context.WithCancel(context.Background())
	d := &deadLetters{queue: queue, group: g, stopWatching: stop}
	d.watching.Go(func() { d.watch(stopping, b) })
	return d
}

// watch stops between two reads, since one that is cut short loses what it took.
func (d *deadLetters) watch(stopping context.Context, b *broker) {
	ctx, cut := context.WithCancel(context.Background())
	defer cut()
	context.AfterFunc(stopping, func() {
		adapter.Pause(ctx, adapter.CloseLimit/2)
		cut()
	})
	for {
		last := stopping.Err() != nil
		err := b.manage(ctx, func(s *session) error {
			for {
				last = !adapter.Pause(stopping, pollEvery)
				if err := s.drain(d.queue, d.declare); err != nil || last {
					return err
				}
			}
		})
		if last {
			d.caughtUp = err == nil
			return
		}
		adapter.Pause(stopping, adapter.RetryPause) // the members report an outage, and Remaining any other trouble
	}
}

// stop does nothing for a group that has no dead letters.
func (d *deadLetters) stop() {
	if d != nil {
		d.stopWatching()
		d.watching.Wait()
	}
}

func (d *deadLetters) declare(letter amqp.Delivery) {
	if spent(letter) {
		d.group.GiveUp(letter.Body, bus.DeadLettered, workqueue.DeadLettered)
	} else {
		d.group.GiveUp(letter.Body, d.group.Overflow(), workqueue.Full)
	}
}

func spent(letter amqp.Delivery) bool {
	return letter.Headers["x-first-death-reason"] == "delivery_limit"
}

// remaining reads what came after the watch. The members left in that time because the
// run was over, and what they handed back may have had its last attempt, or overfilled
// the queue. Those events were still pending when the run ended.
func (d *deadLetters) remaining(s *session, yield func([]byte)) error {
	return s.drain(d.queue, func(letter amqp.Delivery) {
		if buffer := d.group.Buffer; d.caughtUp && (spent(letter) || buffer != nil && buffer.OnFull == scenario.DropOldest) {
			yield(letter.Body)
		} else {
			d.declare(letter)
		}
	})
}
