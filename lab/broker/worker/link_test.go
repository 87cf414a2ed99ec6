package worker

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
)

func TestAQuestionAndItsAnswerMayEachPassThePayloadLimit(t *testing.T) {
	t.Parallel()
	const shout verb[string, string] = "shout"
	l := connect(t, brokertest.NATS(t, brokertest.Config{}))
	_, err := shout.answer(l, root, func(text string) (string, error) { return strings.ToUpper(text), nil })
	require.NoError(t, err)

	const quotes = 2
	for _, size := range []int{0, maxPiece - quotes, maxPiece - quotes + 1, int(l.MaxPayload()) + 1} {
		text := strings.Repeat("abcdefg", size/7+1)[:size]
		answer, err := shout.ask(t.Context(), l, root, eventually, text)
		require.NoError(t, err)
		assert.True(t, answer == strings.ToUpper(text), "%d bytes came back as %d", size, len(answer))
	}
}

func TestALongAnswerMayTakeLongerThanTheLimitOnSilence(t *testing.T) {
	t.Parallel()
	const count verb[nothing, int] = "count"
	const limit, pieces = 2 * time.Second, 25
	l, sent := connect(t, brokertest.NATS(t, brokertest.Config{})), 0
	_, err := l.Subscribe(root+".count", func(m *nats.Msg) {
		time.Sleep(limit / (pieces - 5))
		piece := frame(more, []byte(" "))
		if sent++; sent == pieces {
			piece = frame(last, []byte("7"))
		}
		assert.NoError(t, m.Respond(piece))
	})
	require.NoError(t, err)

	answer, err := count.ask(t.Context(), l, root, limit, nothing{})
	require.NoError(t, err)
	assert.Equal(t, 7, answer)
}

func FuzzAnOrderIsRefusedOrFitsItsScenario(f *testing.F) {
	s, err := parse(f, short).Resolve()
	require.NoError(f, err)
	o := pack(s)
	o.Members = []int{0, 2}
	seed, err := json.Marshal(o)
	require.NoError(f, err)
	f.Add(seed)
	f.Add([]byte(`{"Scenario":{"subscribers":[{"name":"a"}],"phases":[{"name":"p"}]},"Traces":[[{"At":1,"Key":"k"}]],"Members":[0]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		var o order
		if json.Unmarshal(body, &o) != nil {
			return
		}
		s, err := o.unpack()
		if err != nil {
			return
		}
		for _, phase := range s.Phases {
			assert.Empty(t, phase.Trace)
		}
		for _, member := range o.Members {
			assert.NotEmpty(t, s.Members()[member].Name)
		}
	})
}
