package storecodec_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/internal/store/storecodec"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

const header = "\x02id\x01c\x00\x01\xff\xac\x02\x07\x09"

func TestTheLayoutOfFormat1StaysAsItIs(t *testing.T) {
	record := mailbox.Record{ID: "id", Class: "c", Key: "\xff", Seq: 300, At: time.Unix(7, 9).UTC(), Data: []byte("data")}
	assert.Equal(t, header+"data", string(storecodec.Append(nil, record)))
	decoded, err := storecodec.Decode([]byte(header + "data"))
	require.NoError(t, err)
	assert.Equal(t, record, decoded)
}

func TestARecordCutShortOfItsDataIsMalformed(t *testing.T) {
	for end := range len(header) {
		_, err := storecodec.Decode([]byte(header[:end]))
		assert.ErrorIs(t, err, storecodec.ErrMalformed)
	}
}

func FuzzWhateverDecodesSurvivesARoundTrip(f *testing.F) {
	f.Add([]byte(header + "data"))
	f.Add(storecodec.Append(nil, mailbox.Record{}))
	f.Fuzz(func(t *testing.T, src []byte) {
		if record, err := storecodec.Decode(src); err == nil {
			again, err := storecodec.Decode(storecodec.Append(nil, record))
			require.NoError(t, err)
			require.Equal(t, record, again)
		}
	})
}
