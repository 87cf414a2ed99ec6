package adapter

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// dyingSender answers nothing for a second, and then loses its connection.
type dyingSender struct{}

func (dyingSender) Send([]Message) ([]uint64, error) {
	time.Sleep(time.Second)
	return nil, io.EOF
}

func (dyingSender) Close() {}

func TestAPublishThatWaitsForRoomIsRefusedWhenTheBrokerGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gone error
		p, err := Pipeline(newLine(0), func(string) {}, 1, func() (Sender, error) { return dyingSender{}, gone })
		require.NoError(t, err)
		defer p.Close()
		gone = io.EOF

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.NoError(t, p.Publish(ctx, Message{ID: 1}), "it is sent")
		require.NoError(t, p.Publish(ctx, Message{ID: 2}), "it fills the queue")
		assert.ErrorIs(t, p.Publish(ctx, Message{ID: 3}), errDisconnected)
	})
}
