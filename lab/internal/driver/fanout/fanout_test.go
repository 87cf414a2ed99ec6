package fanout

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestAnInboxGivesBackWhatWasPushedInOrderAndKeepsLittle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		inbox, pushed, read := NewInbox[int](), 0, 0
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				values := make([]int, rapid.SampledFrom([]int{0, 1, chunkSize - 1, chunkSize, 10 * chunkSize}).Draw(t, "values"))
				for i := range values {
					values[i], pushed = pushed, pushed+1
				}
				inbox.Push(values...)
			},
			"drain": func(t *rapid.T) {
				if pushed > read {
					require.Len(t, inbox.Ready(), 1, "the reader must be woken")
					<-inbox.Ready()
				}
				inbox.Drain(func(batch []int) {
					for _, value := range batch {
						if value != read {
							t.Fatalf("%d came in the place of %d", value, read)
						}
						read++
					}
				})
				require.Equal(t, pushed, read)
				require.LessOrEqual(t, len(inbox.spare)+len(inbox.drained), 2*spareLimit)
			},
		})
	})
}

func TestEverySubscriberIsWokenForEveryValue(t *testing.T) {
	const values = 20_000
	bus, sums := Bus[int]{NewInbox[int](), NewInbox[int]()}, make([]int, 2)
	var readers sync.WaitGroup
	for i, inbox := range bus {
		readers.Go(func() {
			for read := 0; read < values; {
				<-inbox.Ready()
				inbox.Drain(func(batch []int) {
					for _, value := range batch {
						sums[i], read = sums[i]+value, read+1
					}
				})
			}
		})
	}
	for value := range values {
		bus.Publish(value)
	}
	readers.Wait()

	assert.Equal(t, []int{values * (values - 1) / 2, values * (values - 1) / 2}, sums)
}
