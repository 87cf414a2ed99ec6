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
	aside        map[string]bool
	kills        int
	redeliveries int
}

func newHistory(t *testing.T, store, flaw string) *history {
	return &history{t: t, service: service{Dir: t.TempDir(), Store: store, Flaw: flaw}, answers: map[string]string{}, aside: map[string]bool{}}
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
	case setAside:
		h.aside[id] = true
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

func (h *history) live(f fault) {
	h.service.Fault = f
	h.start(false, false)
	h.service.Fault = fault{}
}

// books sets each command's answer against its effects.
type books struct {
	accepted, rejected, unanswered int
	deadLetters, setAside          int

	lost         []string // accepted, and neither applied nor kept as a failure
	repeated     []string // applied more than once
	contradicted []string // rejected, and applied or kept
	inverted     []string // accepted, and applied after a later command of its key
	blamed       []string // kept as a failure, when only the store had failed
}

// A fate is what became of one command.
type fate struct {
	effects                         int
	deadLetter, setAside, overtaken bool
}

func (b *books) enter(id, answer string, f fate) {
	kept := f.deadLetter || f.setAside
	switch answer {
	case accepted:
		if b.accepted++; f.effects == 0 && !kept {
			b.lost = append(b.lost, id)
		}
		if f.overtaken {
			b.inverted = append(b.inverted, id)
		}
	case rejected:
		if b.rejected++; f.effects > 0 || kept {
			b.contradicted = append(b.contradicted, id)
		}
	default: // the service died first, so once and never are both right
		b.unanswered++
	}
	if f.effects > 1 {
		b.repeated = append(b.repeated, id)
	}
	if _, is := doomed(id); kept && !is {
		b.blamed = append(b.blamed, id)
	}
	if f.deadLetter {
		b.deadLetters++
	}
	if f.setAside {
		b.setAside++
	}
}

// reconcile lets a last life finish what is stored, and reads the effects.
func (h *history) reconcile() (b books) {
	h.start(false, true)
	require.NoError(h.t, h.wait(), "the last life: %s", &h.current.complaints)
	db, err := durable.Open(effectsPath(h.service.Dir))
	require.NoError(h.t, err)
	defer db.Close()
	strokes := func(key string) int {
		tally, err := db.Value(h.t.Context(), key)
		require.NoError(h.t, err)
		return len(tally)
	}
	for id, answer := range h.answers {
		b.enter(id, answer, fate{strokes(id), strokes(deadLetter+id) > 0, h.aside[id], strokes(overtaken+id) > 0})
	}
	h.t.Logf("kills=%d accepted=%d rejected=%d unanswered=%d redelivered=%d dead_letters=%d set_aside=%d lost=%d applied_twice=%d out_of_order=%d",
		h.kills, b.accepted, b.rejected, b.unanswered, h.redeliveries, b.deadLetters, b.setAside, len(b.lost), len(b.repeated), len(b.inverted))
	return b
}

func (h *history) assertEachEffectHappenedOnce() books {
	b := h.reconcile()
	assert.Empty(h.t, b.lost, "accepted, and neither applied nor kept")
	assert.Empty(h.t, b.inverted, "applied after a later command of the same key")
	assert.Empty(h.t, b.blamed, "given up because the store failed")
	assert.Empty(h.t, b.repeated, "applied more than once")
	assert.Empty(h.t, b.contradicted, "rejected, and applied all the same")
	assert.Positive(h.t, h.redeliveries, "with no redelivery, nothing tested the idempotency record")
	return b
}
