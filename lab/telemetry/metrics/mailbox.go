package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// ageBuckets reach from a prompt handler to a backlog of an hour.
var ageBuckets = []float64{.001, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 3600}

// Mailbox returns a collector for a mailbox. Each scrape is of one instant, so its
// counts balance. The histogram of age covers what ends from now on, and the mailbox
// feeds it for the rest of its life, so call this once.
func Mailbox[T any](name string, box *mailbox.Mailbox[T]) prometheus.Collector {
	ages := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Namespace: namespace, Subsystem: "mailbox", Name: "message_age_seconds",
		Help:        "Time from a message's publication to the end of its handling.",
		ConstLabels: prometheus.Labels{"mailbox": labelValue(name)}, Buckets: ageBuckets,
	}, []string{"class"})
	byClass := map[string]prometheus.Observer{}
	for class := range box.Snapshot().Classes {
		byClass[class] = ages.WithLabelValues(labelValue(class))
	}
	box.WatchAges(func(class string, age time.Duration) { byClass[class].Observe(age.Seconds()) })

	return prometheus.CollectorFunc(func(to chan<- prometheus.Metric) {
		scrape{to, "mailbox", name}.mailbox(box.Snapshot())
		ages.Collect(to)
	})
}

func (s scrape) mailbox(now mailbox.Snapshot) {
	for class, counts := range now.Classes {
		s.class(class, counts)
	}
	s.gauge("waiting_bytes", "Sizes of the waiting messages, and an estimate of the queue's own.", float64(now.Bytes), nil)
	s.gauge("oldest_age_seconds", "Age of the longest unserved update.", now.Oldest.Seconds(), nil)
	s.gauge("controlled", "1 in controlled mode, and 0 in normal mode.", oneIf(now.Controlled), nil)
	s.counter("mode_changes_total", "Changes of mode.", float64(now.Switches), nil)
	s.gauge("workers", "Handlers that may run at once.", float64(now.Workers), nil)
	s.gauge("blocked_puts", "Calls of Put that wait for room.", float64(now.Blocked), nil)
	s.gauge("stuck_dead_letters", "Failed commands that DeadLetter has yet to take.", float64(now.DeadLetters), nil)
	s.gauge("unreadable_records", "Records that the store had set aside when the mailbox opened.", float64(now.Unreadable), nil)
	s.gauge("set_aside_records", "Records that the store has set aside, failed or unreadable.", float64(now.SetAside), nil)
	s.gauge("kept_failures", "Failed messages that the store could not set aside or remove.", float64(now.Kept), nil)
	s.counter("unclassed_messages_total", "Messages rejected for naming no class of the mailbox.", float64(now.Unclassed), nil)
	s.gauge("store_failing", "1 if the store's last write failed, or it makes the handler fail.", oneIf(now.StoreErr != nil), nil)
}

func (s scrape) class(class string, c mailbox.Counts) {
	labels := prometheus.Labels{"class": class}
	s.counter("offered_messages_total", "Messages that were put.", float64(c.Offered), labels)
	s.counter("replayed_messages_total", "Messages found in the store on opening, or put back.", float64(c.Replayed), labels)
	s.counter("stored_messages_total", "Messages synced to the store.", float64(c.Stored), labels)
	s.gauge("waiting_messages", "Messages that wait for a worker, the store or a retry.", float64(c.Waiting), labels)
	s.gauge("handling_messages", "Messages that a worker has.", float64(c.Handling), labels)
	for outcome, n := range map[string]int64{
		"completed": c.Completed, "failed": c.Failed, "replaced": c.Replaced, "sampled": c.Sampled,
		"stale": c.Stale, "evicted": c.Evicted, "rejected": c.Rejected, "uncertain": c.Uncertain,
	} {
		s.counter("ended_messages_total", "Messages by how they ended.", float64(n), prometheus.Labels{"class": class, "outcome": outcome})
	}
}
