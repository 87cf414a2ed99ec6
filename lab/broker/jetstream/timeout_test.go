//go:build pressure

package jetstream_test

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/broker/jetstream"
)

func TestAPublishThatTimesOutIsRetriedUnderTheSameID(t *testing.T) {
	store, traps := openThroughRelay(t, jetstream.Config{})
	traps <- func(publish) {}
	put(t, store, "a")
	assert.Empty(t, traps)
	assert.Equal(t, []string{"a"}, held(t, store))
}

func TestServersThatNeverAnswerAreAnErrorWithinFiveSeconds(t *testing.T) {
	var urls string
	for range 3 {
		silent, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer silent.Close()
		urls += ",nats://" + silent.Addr().String()
	}
	start := time.Now()
	_, err := jetstream.Open(t.Context(), jetstream.Config{URL: urls[1:]})
	assert.ErrorContains(t, err, urls[1:])
	assert.Less(t, time.Since(start), 5*time.Second)
}
