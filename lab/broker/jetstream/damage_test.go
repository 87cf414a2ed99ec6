package jetstream_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/broker/jetstream"
	"github.com/pressurelab/pressurelab/lab/broker/natsserver"
)

func numbered(n int) (ids []string) {
	for i := range n {
		ids = append(ids, fmt.Sprintf("command-%03d", i+1))
	}
	return ids
}

// stopped is the folder of a server that stored ids and has closed.
type stopped struct{ dir, stream string }

func storeAndStop(t *testing.T, ids []string) stopped {
	dir := t.TempDir()
	server := serve(t, natsserver.Options{StoreDir: dir})
	store := open(t, jetstream.Config{URL: server.URL()})
	put(t, store, ids...)
	_, streams := operator(t, server.URL())
	store.Close()
	server.Close()
	return stopped{dir, filepath.Join(dir, "jetstream", "$G", "streams", streams[0].Config.Name)}
}

func (s stopped) edit(t *testing.T, edit func(block []byte) []byte) {
	path := filepath.Join(s.stream, "msgs", "1.blk")
	block, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, edit(block), 0o600))
}

// forgetIndex removes what the server writes on closing, as if it had been killed.
func (s stopped) forgetIndex(t *testing.T) {
	require.NoError(t, os.Remove(filepath.Join(s.stream, "msgs", "index.db")))
}

func (s stopped) start(t *testing.T) jetstream.Config {
	return jetstream.Config{URL: serve(t, natsserver.Options{StoreDir: s.dir}).URL()}
}

func flipIn(id string) func([]byte) []byte {
	return func(block []byte) []byte {
		block[bytes.Index(block, []byte(id))] ^= 1
		return block
	}
}

func cutIn(id string) func([]byte) []byte {
	return func(block []byte) []byte { return block[:bytes.Index(block, []byte(id))] }
}

func TestADamagedBlockFileIsAnErrorThatCountsTheLossAndSalvageRunsTheRest(t *testing.T) {
	ids := numbered(200)
	for name, c := range map[string]struct {
		edit     func([]byte) []byte
		killed   bool
		from, to int // the positions that are lost
	}{
		"cut in half":                 {cutIn(ids[100]), false, 101, 200},
		"cut in half after a kill":    {cutIn(ids[100]), true, 101, 200},
		"emptied":                     {func([]byte) []byte { return nil }, false, 1, 200},
		"a flipped bit":               {flipIn(ids[100]), false, 101, 101},
		"a flipped bit in the first":  {flipIn(ids[0]), false, 1, 1},
		"a flipped bit in the last":   {flipIn(ids[199]), false, 200, 200},
		"a flipped bit after a kill":  {flipIn(ids[100]), true, 101, 200},
		"a flipped bit in its length": {func(block []byte) []byte { block[0] ^= 1; return block }, false, 1, 200},
	} {
		t.Run(name, func(t *testing.T) {
			server := storeAndStop(t, ids)
			if server.edit(t, c.edit); c.killed {
				server.forgetIndex(t)
			}
			config := server.start(t)
			loss := fmt.Sprintf("lost %d of its commands (position %d", c.to-c.from+1, c.from)
			store := open(t, config)
			_, err := store.Load(t.Context())
			assert.ErrorIs(t, err, jetstream.ErrDamaged)
			assert.ErrorContains(t, err, loss)
			assert.NotContains(t, err.Error(), "still failing")
			_, err = store.Put(t.Context(), commands("new"))
			assert.ErrorIs(t, err, jetstream.ErrDamaged)

			salvaging := config
			salvaging.Salvage = true
			store = open(t, salvaging)
			whole := slices.Delete(slices.Clone(ids), c.from-1, c.to)
			assert.Equal(t, whole, append([]string{}, held(t, store)...))
			for done := range slices.Chunk(whole, 50) {
				require.NoError(t, store.Remove(t.Context(), done))
			}
			put(t, store, "new")

			store = open(t, config)
			assert.Equal(t, []string{"new"}, held(t, store))
			aside := listAside(t, store)
			require.Len(t, aside, 1)
			assert.Contains(t, aside[0].Cause, loss)
		})
	}
}

func TestNoCommandIsAcceptedBehindACorruptOne(t *testing.T) {
	server := storeAndStop(t, numbered(3))
	server.edit(t, flipIn("command-002"))
	config := server.start(t)
	config.Salvage = true
	store := open(t, config)
	_, err := store.Put(t.Context(), commands("new"))
	assert.ErrorIs(t, err, jetstream.ErrDamaged)

	require.NoError(t, store.Remove(t.Context(), held(t, store)))
	put(t, store, "new")
	block, _ := os.ReadFile(filepath.Join(server.stream, "msgs", "1.blk"))
	assert.NotContains(t, string(block), "ommand-002", "a crash would cut the file there")
}

func TestAStreamThatHasVanishedIsNotTakenForANewOne(t *testing.T) {
	server := storeAndStop(t, numbered(3))
	require.NoError(t, os.RemoveAll(server.stream))
	_, err := open(t, server.start(t)).Load(t.Context())
	assert.ErrorContains(t, err, "lost 3 of its commands (position 1 to 3)")
}

func TestAStreamWithNoManifestOpensWholeAndShowsACorruptMessage(t *testing.T) {
	server := storeAndStop(t, numbered(3))
	require.NoError(t, os.RemoveAll(server.stream+"_notes"))
	running := serve(t, natsserver.Options{StoreDir: server.dir})
	assert.Equal(t, numbered(3), held(t, open(t, jetstream.Config{URL: running.URL()})))
	running.Close()

	server.edit(t, flipIn("command-002"))
	_, err := open(t, server.start(t)).Load(t.Context())
	assert.ErrorIs(t, err, jetstream.ErrDamaged)
	assert.ErrorContains(t, err, "lost 1 of its commands")
}

func TestOnlyWhatTheStoreDidNotRemoveCountsAsLost(t *testing.T) {
	config, ids := jetstream.Config{URL: serveJetStream(t)}, numbered(600)
	store := open(t, config)
	put(t, store, ids...)
	var done, left []string
	for pair := range slices.Chunk(ids, 2) { // more gaps than a manifest lists
		done, left = append(done, pair[1]), append(left, pair[0])
	}
	require.NoError(t, store.Remove(t.Context(), done))
	assert.Equal(t, left, held(t, open(t, config)))

	js, streams := operator(t, config.URL)
	stream, err := js.Stream(t.Context(), streams[0].Config.Name)
	require.NoError(t, err)
	require.NoError(t, stream.DeleteMsg(t.Context(), 501))
	require.NoError(t, stream.DeleteMsg(t.Context(), 599))
	_, err = store.Load(t.Context())
	assert.ErrorContains(t, err, "lost 2 of its commands (position 501, 599)")
}
