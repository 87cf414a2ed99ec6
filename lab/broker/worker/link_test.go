package worker

import (
	"encoding/json"
	"strings"
	"testing"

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
