package books

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/waits"
	"github.com/pressurelab/pressurelab/lab/report"
)

// lookOnArrival puts the look off if the backlog is in another's bus. Such a bus brings an
// event just when a worker has become free, so a look at that instant would never find it busy.
func (b *Books) lookOnArrival(arriving *schedule.Message) {
	if !b.unseen {
		b.look(b.line.At)
	} else if !b.nextLook.Armed() {
		b.line.Set(&b.nextLook, b.line.At+b.waits.Step())
	}
	b.waits.SampleKey(arriving)
}

// lookLater goes on while events wait, since a bus that keeps them all back brings no arrival.
func (b *Books) lookLater() {
	b.measure(b.line.At)
	if b.look(b.line.At); b.gauges.queue.Value() > 0 {
		b.line.Set(&b.nextLook, b.line.At+2*b.waits.Step())
	}
}

// look has the subscriber explain its waits, unless nothing at all is going on.
func (b *Books) look(at time.Duration) {
	queue, explain := b.gauges.queue.Value(), b.cfg.Explain
	if explain == nil || queue == 0 && b.gauges.last.Busy == 0 {
		explain = func(*waits.Look) {}
	}
	b.waits.Look(at, queue, explain)
}

func (b *Books) closeWaits(w schedule.Window, sample report.Sample) {
	g := b.gauges
	if b.look(w.End); b.waits.Waited(sample.QueueMax) {
		oldest := sample.AgeMax.Duration()
		if sample.Queue+b.ledger.Held() > 0 {
			oldest = max(oldest, b.ledger.OldestAge(w.End))
		}
		b.waits.CloseWindow(w, waits.Figures{Queue: sample.Queue, QueueMax: sample.QueueMax, Arrived: sample.Arrived, Begun: g.window.started, Oldest: oldest})
	}
}
