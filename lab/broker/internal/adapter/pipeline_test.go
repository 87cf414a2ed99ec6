package adapter

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

// dyingSender answers nothing for a minute, and then loses its connection.
type dyingSender struct{}

func (dyingSender) Send(_ []Message, answers []error) {
	time.Sleep(time.Minute)
	for i := range answers {
		answers[i] = io.EOF
	}
}

func (dyingSender) Over() context.Context { return context.Background() }
func (dyingSender) Close()                {}

func TestAPublishThatWaitsForRoomIsRefusedWhenTheBrokerGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gone error
		p, err := Pipeline(NewTransport(0, scenario.Link{}), new(subscriptions), 1, func() (Sender, error) { return dyingSender{}, gone })
		require.NoError(t, err)
		defer p.Close()
		gone = io.EOF

		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		require.NoError(t, p.Publish(ctx, Message{ID: 1, Data: []byte{0}}), "it is sent")
		require.NoError(t, p.Publish(ctx, Message{ID: 2, Data: []byte{0}}), "it fills the queue")
		assert.ErrorIs(t, p.Publish(ctx, Message{ID: 3, Data: []byte{0}}), errDisconnected)
	})
}
