package mailbox_test

import (
	"context"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

var threeClasses = classes{
	{Kind: mailbox.State, Use: mailbox.Coalesce},
	{Name: "hint", Kind: mailbox.Hint, Use: mailbox.Sample, KeepOneIn: 5},
	{Name: "command", Kind: mailbox.Command},
}

var idleConfigs = []struct {
	name string
	config
}{
	{"classes=1/controller=no", config{}},
	{"classes=1/controller=yes", config{Classes: coalescedState, Controller: &mailbox.Controller{Window: 10 * time.Millisecond}}},
	{"classes=3/controller=no", config{Classes: threeClasses}},
	{"classes=3/controller=yes", config{Classes: threeClasses, Controller: &mailbox.Controller{Window: 10 * time.Millisecond}}},
}

// idleCost opens n mailboxes, uses each, and returns what each then costs.
func idleCost(tb testing.TB, c config, n int) (bytes, goroutines float64) {
	c.Handle = func(context.Context, message) error { return nil }
	boxes := make([]*mailbox.Mailbox[int], n)
	heapBefore, before, others := liveHeap(), runtime.NumGoroutine(), goleak.IgnoreCurrent()
	for i := range boxes {
		var err error
		boxes[i], err = mailbox.Open(context.Background(), c)
		require.NoError(tb, err)
		for key := range 50 {
			require.NoError(tb, boxes[i].Put(context.Background(), message{Key: strconv.Itoa(key)}))
		}
	}
	for _, box := range boxes {
		for s := box.Snapshot(); s.Waiting+s.Handling > 0; s = box.Snapshot() {
			time.Sleep(time.Millisecond)
		}
	}
	time.Sleep(50 * time.Millisecond) // for the controllers to find nothing to do
	assert.NoError(tb, goleak.Find(others))
	bytes, goroutines = float64(liveHeap()-heapBefore)/float64(n), float64(max(0, runtime.NumGoroutine()-before))/float64(n)
	for _, box := range boxes {
		_, err := box.Shutdown(context.Background())
		require.NoError(tb, err)
	}
	return bytes, goroutines
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // a sync.Pool outlives one
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAnIdleMailboxHasNoGoroutineAndLittleMemory(t *testing.T) {
	for _, c := range idleConfigs {
		bytes, _ := idleCost(t, c.config, 500)
		assert.Less(t, bytes, 4000.0, c.name) // the runtime's spare goroutines weigh on so few
	}
}

// BenchmarkIdle measures 10,000 mailboxes that have each handled a burst.
func BenchmarkIdle(b *testing.B) {
	for _, c := range idleConfigs {
		b.Run(c.name, func(b *testing.B) {
			var bytes, goroutines float64
			for b.Loop() {
				bytes, goroutines = idleCost(b, c.config, 10_000)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(bytes, "B/mailbox")
			b.ReportMetric(goroutines, "goroutines/mailbox")
		})
	}
}
