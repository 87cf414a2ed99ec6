package crashtest

import (
	"archive/zip"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// The stores under here are as releases wrote them. Never write them anew. The first
// release's file is opened by the tests of package durable.
const releases = "../../../../testdata/format1"

var published = time.Unix(1_800_000_000, 0).UTC()

// unpack copies the folder of a release's JetStream server.
func unpack(t *testing.T, release string) (dir string) {
	archive, err := zip.OpenReader(filepath.Join(releases, release, "jetstream.zip"))
	require.NoError(t, err)
	defer archive.Close()
	dir = t.TempDir()
	require.NoError(t, os.CopyFS(dir, archive))
	return dir
}

// replay runs what a queue holds, and returns it.
func (b bank) replay(queue string) (got []deposit) {
	b.run(queue, config{Handle: func(ctx context.Context, d deposit) error {
		assert.True(b.t, d.At.Equal(published))
		assert.Equal(b.t, "deposit k", d.Class+" "+d.Key)
		got = append(got, deposit{ID: d.ID, Tenant: d.Tenant, Seq: d.Seq, Value: d.Value})
		return b.credit(ctx, d)
	}})
	assert.Empty(b.t, b.stored(queue))
	return got
}

func TestTheStreamOfA6f44daOpensWhole(t *testing.T) {
	b := openBank(t, onJetStream, unpack(t, "a6f44da"))
	assert.Equal(t, []deposit{{ID: "1", Tenant: "a", Value: 1}, {ID: "3", Tenant: "a", Seq: 2, Value: 3}}, b.replay("deposits"))
}

// Each store had five deposits. Once had applied two, of which one was still stored.
func TestTheStoresOfF3d9e86OpenWhole(t *testing.T) {
	for store, prefix := range map[string]string{onBolt: "file-", onJetStream: "stream-"} {
		t.Run(store, func(t *testing.T) {
			dir := unpack(t, "f3d9e86")
			file, err := os.ReadFile(filepath.Join(releases, "f3d9e86", "store.db"))
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(filepath.Join(dir, "store.db"), file, 0o600))
			b := openBank(t, store, dir)

			assert.Equal(t, "3", b.value(prefix+"balance"))
			assert.Equal(t, []deposit{
				{ID: prefix + "applied", Tenant: "a", Seq: 1, Value: 2},
				{ID: "1", Tenant: "a", Seq: 2, Value: 4},
				{ID: "1", Tenant: "北京", Seq: 3, Value: 8},
				{ID: "sku#variant-0123456789abcdef", Tenant: "a", Seq: 4, Value: 16},
			}, b.replay("deposits"))
			b.run("deposits", config{Handle: b.credit}, deposit{ID: prefix + "done", Tenant: "a", Value: 1})
			assert.Equal(t, "28", b.value("balance"), "the IDs that the release recorded still count")

			aside := b.aside("deposits")
			require.Len(t, aside, 1)
			assert.Equal(t, mailbox.Record{ID: "garbled", Class: "deposit", Tenant: "a", Key: "k", At: published, Data: []byte(`"ten"`)}, aside[0].Record)
			assert.True(t, strings.HasPrefix(aside[0].Cause, "json: cannot unmarshal"), aside[0].Cause)
		})
	}
}
