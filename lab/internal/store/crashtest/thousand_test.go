//go:build pressure

package crashtest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// With -short there are 60 kills.
func TestAThousandKillsAndAFailingDiskLoseNoAcceptedCommand(t *testing.T) {
	needStrace(t)
	kills := 1000
	if testing.Short() {
		kills = 60
	}
	onEachStore(t, func(h *history) {
		h.t.Parallel()
		random := rand.New(rand.NewPCG(*seed, 1))
		failing := func(calls string) string {
			return fmt.Sprintf("%s:error=EIO:when=%d+%d", calls, 20+random.IntN(40), 1+random.IntN(9))
		}
		var writes, syncs, tears, fullDisks int
		for round := 0; h.kills < kills; round++ {
			h.killUnderLoad(7, random.Uint64())
			switch round % 4 {
			case 0:
				h.live(fault{Inject: failing("pwrite64")})
				h.await(failed, 1)
				writes++
			case 1:
				h.live(fault{Inject: failing(syncCall[h.service.Store])})
				h.await(failed, 1)
				syncs++
			case 2:
				h.live(fault{Tear: 1 + random.IntN(8000)})
				if h.awaitAny(torn, spared) == torn {
					tears++
				}
				h.await(accepted, 100) // it must recover by itself
			case 3:
				h.live(fault{Full: true})
				h.await(room, 1)
				h.await(accepted, 100)
				fullDisks++
			}
			time.Sleep(time.Duration(random.IntN(30)) * time.Millisecond)
			h.kill()
		}
		h.t.Logf("lives with failed writes=%d failed syncs=%d torn writes=%d full disks=%d", writes, syncs, tears, fullDisks)
		assert.Positive(h.t, tears)
		b := h.assertEachEffectHappenedOnce()
		assert.Positive(h.t, b.deadLetters)
		assert.Positive(h.t, b.setAside)
	})
}

var syncCall = map[string]string{onBolt: "fdatasync", onJetStream: "fsync"}

// The system keeps what a killed process wrote, synced or not. So only this test
// would catch a store that ignored a failed sync.
func TestAStoreThatCannotSyncAcceptsNothing(t *testing.T) {
	needStrace(t)
	onEachStore(t, func(h *history) {
		h.t.Parallel()
		h.reconcile() // a first life, to make the files
		h.live(fault{Inject: syncCall[h.service.Store] + ":error=EIO"})
		h.await(rejected, 50)
		h.kill()
		after := h.reconcile()
		assert.Zero(h.t, after.accepted)
		assert.Empty(h.t, after.contradicted, "rejected, and applied all the same")
	})
}

func needStrace(t *testing.T) {
	if _, err := exec.LookPath("strace"); err != nil {
		require.Empty(t, os.Getenv("CI"), "CI must install strace")
		t.Skip("install strace, on Linux, to inject disk faults")
	}
}
