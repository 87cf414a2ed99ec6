package crashtest

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/durable"
)

// A history is what a service has said over all its lives. The test keeps it,
// so that no kill can touch it.
type history struct {
	t            *testing.T
	service      service
	current      *process
	answers      map[string]string // by ID: accepted, rejected, or just offered
	kills        int
	redeliveries int
}

func newHistory(t *testing.T, store, flaw string) *history {
	return &history{t: t, service: service{Dir: t.TempDir(), Store: store, Flaw: flaw}, answers: map[string]string{}}
}

func (h *history) start(hang, drain bool) {
	h.service.Life++
	h.service.Hang, h.service.Drain = hang, drain
	h.current = spawn(h.t, role{Service: &h.service})
}

// next records the service's next line, and returns its word, or "" once the service is gone.
func (h *history) next() string {
	if !h.current.lines.Scan() {
		return ""
	}
	word, id, _ := strings.Cut(h.current.lines.Text(), " ")
	switch word {
	case offered, accepted, rejected:
		h.answers[id] = word
	case redelivered:
		h.redeliveries++
	}
	return word
}

// await listens until the service has said want n more times.
func (h *history) await(want string, n int) {
	for range n {
		h.awaitAny(want)
	}
}

// awaitAny returns the first of these words that the service says.
func (h *history) awaitAny(wanted ...string) string {
	for {
		switch word := h.next(); {
		case slices.Contains(wanted, word):
			return word
		case word == "":
			require.Failf(h.t, "the service died by itself", "life %d: %v\n%s", h.service.Life, h.wait(), &h.current.complaints)
		}
	}
}

func (h *history) wait() error {
	for h.next() != "" {
	}
	return h.current.Wait()
}

// kill sends SIGKILL, and hears the service's last words.
func (h *history) kill() {
	require.NoError(h.t, h.current.Process.Kill())
	require.Error(h.t, h.wait())
	require.Empty(h.t, h.current.complaints.String(), "life %d", h.service.Life)
	h.kills++
}

// killAfterAnEffect kills a service that has a backlog, and has applied a command that is still stored.
func (h *history) killAfterAnEffect() {
	h.start(true, false)
	h.await(accepted, 50)
	h.kill()
}

// killUnderLoad lives and dies n times. Every sixth life is followed by one
// that is cut short while it recovers.
func (h *history) killUnderLoad(n int, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	within := func(limit time.Duration) { time.Sleep(time.Duration(random.Int64N(int64(limit)))) }
	for i := range n {
		h.start(false, false)
		h.await(accepted, 1+random.IntN(400))
		within(3 * time.Millisecond) // or each kill would come just after a commit
		h.kill()
		if i%6 == 0 {
			h.start(false, false)
			h.await(starting, 1)
			within(30 * time.Millisecond)
			h.kill()
		}
	}
}

// books sets each command's answer against its effects.
type books struct {
	accepted, rejected, unanswered int

	lost         []string // accepted, and never applied
	repeated     []string // applied more than once
	contradicted []string // rejected, and applied
}

func (b *books) enter(id, answer string, effects int) {
	switch answer {
	case accepted:
		if b.accepted++; effects == 0 {
			b.lost = append(b.lost, id)
		}
	case rejected:
		if b.rejected++; effects > 0 {
			b.contradicted = append(b.contradicted, id)
		}
	default: // the service died first, so once and never are both right
		b.unanswered++
	}
	if effects > 1 {
		b.repeated = append(b.repeated, id)
	}
}

// reconcile lets a last life finish what is stored, and reads the effects.
func (h *history) reconcile() (b books) {
	h.start(false, true)
	require.NoError(h.t, h.wait(), "the last life: %s", &h.current.complaints)
	db, err := durable.Open(effectsPath(h.service.Dir))
	require.NoError(h.t, err)
	defer db.Close()
	for id, answer := range h.answers {
		tally, err := db.Value(h.t.Context(), id)
		require.NoError(h.t, err)
		b.enter(id, answer, len(tally))
	}
	h.t.Logf("kills=%d accepted=%d rejected=%d unanswered=%d redelivered=%d lost=%d applied_twice=%d",
		h.kills, b.accepted, b.rejected, b.unanswered, h.redeliveries, len(b.lost), len(b.repeated))
	return b
}

func (h *history) assertEachEffectHappenedOnce() {
	b := h.reconcile()
	assert.Empty(h.t, b.lost, "accepted, and never applied")
	assert.Empty(h.t, b.repeated, "applied more than once")
	assert.Empty(h.t, b.contradicted, "rejected, and applied all the same")
	assert.Positive(h.t, h.redeliveries, "with no redelivery, nothing tested the idempotency record")
}
