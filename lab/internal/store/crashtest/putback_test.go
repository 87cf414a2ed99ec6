package crashtest

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

func TestWhatWasSetAsideIsPutBackOrDiscardedOneCommandAtATime(t *testing.T) {
	inEachBank(t, func(t *testing.T, b bank) {
		for i, tenant := range []string{"a", "b", "c"} { // each in a life of its own, and all with one ID
			b.run("q", config{Handle: decline}, deposit{ID: "1", Tenant: tenant, Value: 1 << i})
		}
		var mended atomic.Bool
		box := b.open("q", config{Handle: func(ctx context.Context, d deposit) error {
			if assert.Equal(t, "1", d.ID); !mended.Load() {
				return errDeclined
			}
			return b.credit(ctx, d)
		}})
		assert.Equal(t, 3, box.Snapshot().SetAside)
		aside, err := box.ListAside(t.Context())
		require.NoError(t, err)
		require.Len(t, aside, 3)

		require.NoError(t, box.PutBack(t.Context(), aside[0].ID))
		require.Eventually(t, func() bool { return box.Snapshot().Failed == 1 }, time.Minute, time.Millisecond)
		assert.Len(t, b.aside("q"), 3, "it failed again")

		mended.Store(true)
		assert.ErrorContains(t, box.PutBack(t.Context(), aside[2].ID, "typo"), `"typo"`)
		require.NoError(t, box.PutBack(t.Context(), aside[0].ID))
		require.NoError(t, box.Discard(t.Context(), aside[1].ID))
		left, err := box.Shutdown(t.Context())
		require.NoError(t, err)
		assert.Equal(t, mailbox.Leftover[int]{SetAside: 1}, left)
		assert.Equal(t, aside[2:], b.aside("q"))
		assert.Equal(t, "1", b.value("balance"))
		assert.Empty(t, b.stored("q"))
	})
}

func TestACommandThatWasSetAsideTwiceIsListedAndPutBackOnce(t *testing.T) {
	inEachBank(t, func(t *testing.T, b bank) {
		for range 2 {
			b.run("q", config{Handle: decline}, deposit{ID: "1", Value: 10})
		}
		box := b.open("q", config{Handle: b.credit})
		aside, err := box.ListAside(t.Context())
		require.NoError(t, err)
		assert.Len(t, aside, 1)
		for _, record := range aside {
			require.NoError(t, box.PutBack(t.Context(), record.ID))
		}
		_, err = box.Shutdown(t.Context())
		require.NoError(t, err)
		assert.EqualValues(t, 1, box.Snapshot().Completed)
		assert.Empty(t, b.aside("q"))
	})
}
