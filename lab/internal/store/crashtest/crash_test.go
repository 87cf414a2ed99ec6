package crashtest

import (
	"flag"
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

func TestReconciliationFindsTheCommandsThatALyingStoreLost(t *testing.T) {
	h := newHistory(t, onBolt, acknowledgesEarly)
	h.killAfterAnEffect()
	b := h.reconcile()
	assert.Len(t, b.lost, b.accepted-1, "only the first command reached the handler")
}

func TestReconciliationFindsTheCommandThatAForgetfulHandlerAppliedTwice(t *testing.T) {
	h := newHistory(t, onBolt, forgetsIDs)
	h.killAfterAnEffect()
	assert.Equal(t, []string{"1-first"}, h.reconcile().repeated)
}

func TestReconciliationObjectsToTheEffectOfARejectedCommand(t *testing.T) {
	var b books
	b.enter("refused", rejected, 0)
	b.enter("refused and done", rejected, 1)
	assert.Equal(t, []string{"refused and done"}, b.contradicted)
}
