package crashtest

import (
	"flag"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
)

var seed = flag.Uint64("seed", 7007, "chooses the moments of the kills")

func onEachStore(t *testing.T, test func(*history)) {
	for _, store := range []string{onBolt, onJetStream} {
		t.Run(store, func(t *testing.T) { test(newHistory(t, store, "")) })
	}
}

func TestAKilledServiceLosesNoAcceptedCommandAndAppliesNoneTwice(t *testing.T) {
	onEachStore(t, func(h *history) {
		h.killAfterAnEffect()
		h.killUnderLoad(2, *seed)
		h.assertEachEffectHappenedOnce()
	})
}

func TestAFullDiskCostsNoAcceptedCommandItsEffect(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the disk is filled by means that Linux has")
	}
	onEachStore(t, func(h *history) {
		h.t.Parallel()
		h.killAfterAnEffect()
		h.service.Life++ // to one with no DeadLetter
		h.live(fault{Full: true})
		h.await(room, 1)
		h.await(accepted, 50)
		h.kill()
		h.assertEachEffectHappenedOnce()
	})
}

func TestReconciliationFindsTheCommandsThatWereOvertakenAfterTheyFailed(t *testing.T) {
	h := newHistory(t, onBolt, setsAsideLate)
	h.start(false, false)
	h.await(accepted, 600) // twice what can wait
	h.kill()
	assert.NotEmpty(t, h.reconcile().inverted)
}

func TestReconciliationFindsTheCommandsThatALyingStoreLost(t *testing.T) {
	h := newHistory(t, onBolt, acknowledgesEarly)
	h.killAfterAnEffect()
	b := h.reconcile()
	assert.Len(t, b.lost, b.accepted-1, "only the first command reached the handler")
}

func TestReconciliationFindsTheCommandThatAForgetfulHandlerAppliedTwice(t *testing.T) {
	h := newHistory(t, onBolt, forgetsIDs)
	h.killAfterAnEffect()
	assert.Equal(t, []string{serial{1, firstCaller, 0}.String()}, h.reconcile().repeated)
}

func TestReconciliationObjectsToTheEffectOfARejectedCommand(t *testing.T) {
	var b books
	b.enter("refused", rejected, fate{})
	b.enter("refused and done", rejected, fate{effects: 1})
	assert.Equal(t, []string{"refused and done"}, b.contradicted)
}
