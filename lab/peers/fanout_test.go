package peers

import (
	"fmt"
	"sync"
	"testing"

	"github.com/cskr/pubsub/v2"

	"github.com/pressurelab/pressurelab/lab/internal/driver/fanout"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

// BenchmarkFanOut publishes one message at a time to subscribers that each have a
// goroutine. The clock stops when every one of them has read every message.
func BenchmarkFanOut(b *testing.B) {
	for _, subscribers := range []int{3, 100} {
		for _, side := range []struct {
			name string
			run  func(subscribers, events int, readers *sync.WaitGroup)
		}{{"channels", throughChannels}, {"cskr", throughCskr}, {"lab", throughInboxes}} {
			b.Run(fmt.Sprintf("to=%d/with=%s", subscribers, side.name), func(b *testing.B) {
				var readers sync.WaitGroup
				side.run(subscribers, b.N, &readers)
				readers.Wait()
				b.ReportMetric(float64(b.N*subscribers)/b.Elapsed().Seconds(), "deliveries/s")
			})
		}
	}
}

func numbered(i int) schedule.Message { return schedule.Message{ID: uint32(i)} }

func expect(m schedule.Message, i int) {
	if m.ID != uint32(i) {
		panic(fmt.Sprintf("message %d came in the place of %d", m.ID, i))
	}
}

func readChannel(channel <-chan schedule.Message, events int) func() {
	return func() {
		for i := range events {
			expect(<-channel, i)
		}
	}
}

func throughChannels(subscribers, events int, readers *sync.WaitGroup) {
	channels := make([]chan schedule.Message, subscribers)
	for i := range channels {
		channels[i] = make(chan schedule.Message, channelSize)
		readers.Go(readChannel(channels[i], events))
	}
	for i := range events {
		for _, channel := range channels {
			channel <- numbered(i)
		}
	}
}

func throughCskr(subscribers, events int, readers *sync.WaitGroup) {
	hub, topics := pubsub.New[string, schedule.Message](channelSize), []string{"events"}
	defer hub.Shutdown()
	for range subscribers {
		readers.Go(readChannel(hub.Sub(topics...), events))
	}
	for i := range events {
		hub.Pub(numbered(i), topics...)
	}
}

func throughInboxes(subscribers, events int, readers *sync.WaitGroup) {
	var bus fanout.Bus[schedule.Message]
	for range subscribers {
		inbox := fanout.NewInbox[schedule.Message]()
		bus = append(bus, inbox)
		readers.Go(func() {
			for read := 0; read < events; {
				<-inbox.Ready()
				inbox.Drain(func(batch []schedule.Message) {
					for _, m := range batch {
						expect(m, read)
						read++
					}
				})
			}
		})
	}
	for i := range events {
		bus.Publish(numbered(i))
	}
}
