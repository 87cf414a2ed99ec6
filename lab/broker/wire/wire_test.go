package wire

import (
	"bytes"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pressurelab/pressurelab/lab/bus"
)

var sample = bus.Event{
	Scenario: "s", Topic: "t", ID: 300, Class: "dashboard", Tenant: "é", Key: "device-7",
	Sequence: 2, Due: time.Second, Delete: true, Payload: []byte("payload"),
}

func encode(e bus.Event) []byte { return new(Meter).Encoder().Encode(e) }

func TestEveryEventComesBackAsItWas(t *testing.T) {
	var meter Meter
	encoder, decoder := meter.Encoder(), meter.Decoder()
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Make[bus.Event]().Draw(t, "event")
		want.Payload = append([]byte{}, want.Payload...)
		got, err := decoder.Decode(encoder.Encode(want))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	})
}

func TestTheLayoutIsTheOneThatOtherProcessesExpect(t *testing.T) {
	want := "PL1\x01\xac\x02\x02\x80\x94\xeb\xdc\x03\x01s\x01t\x09dashboard\x02é\x08device-7\x07payload"
	assert.Equal(t, want, string(encode(sample)))
}

func TestADamagedMessageIsAnError(t *testing.T) {
	whole := string(encode(sample))
	damaged := []string{
		whole + "x",
		"PL2" + whole[3:],
		"PL1\x02" + whole[4:],
		"PL1\x00" + strings.Repeat("\xff", 20),
		"PL1\x00\x01\x01\x01\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
	}
	for size := range len(whole) {
		damaged = append(damaged, whole[:size])
	}
	for _, message := range damaged {
		_, err := new(Meter).Decoder().Decode([]byte(message))
		assert.ErrorIs(t, err, ErrMalformed, "%q", message)
	}
}

func TestAFamiliarEventCostsNoAllocation(t *testing.T) {
	var meter Meter
	encoder, decoder := meter.Encoder(), meter.Decoder()
	var err error
	assert.Zero(t, testing.AllocsPerRun(100, func() { _, err = decoder.Decode(encoder.Encode(sample)) }))
	assert.NoError(t, err)
}

func TestEndlessKeysDoNotGrowTheDecoder(t *testing.T) {
	decoder, e := new(Meter).Decoder(), sample
	for i := range 2 * maxNames {
		e.Key = strconv.Itoa(i)
		got, err := decoder.Decode(encode(e))
		require.NoError(t, err)
		require.Equal(t, e.Key, got.Key)
	}
	assert.Len(t, decoder.names, maxNames)
}

func TestTheMeterCountsForeignBytesToo(t *testing.T) {
	var meter Meter
	message := meter.Encoder().Encode(sample)
	for _, m := range [][]byte{message, message, []byte("hello")} {
		_, _ = meter.Decoder().Decode(m)
	}
	assert.EqualValues(t, len(message), meter.Traffic().SentBytes)
	assert.EqualValues(t, 2*len(message)+len("hello"), meter.Traffic().ReceivedBytes)
}

func TestAnyNameIsOneLiteralLevelOfItsOwn(t *testing.T) {
	assert.Equal(t, "pressurelab/r1/eu-west_2F_23", Topic("r1", "eu-west/#", "/"))

	names := rapid.OneOf(rapid.String(), rapid.StringN(100, 5000, -1), rapid.StringMatching(`(_|2E|5F|\.){0,3}`))
	rapid.Check(t, func(t *rapid.T) {
		a, b := names.Draw(t, "a"), names.Draw(t, "b")
		assert.Regexp(t, `^pressurelab\.r1\.[\w-]{1,128}$`, Topic("r1", a, "."))
		assert.Equal(t, a == b, Topic("r1", a, ".") == Topic("r1", b, "."))
	})
}

func FuzzDecode(f *testing.F) {
	f.Add(encode(sample))
	f.Add(encode(bus.Event{}))
	f.Add([]byte(`{"id":1}`))
	f.Fuzz(func(t *testing.T, message []byte) {
		before := bytes.Clone(message)
		decoder := new(Meter).Decoder()
		e, err := decoder.Decode(message)
		require.Equal(t, before, message)
		if err != nil {
			require.Zero(t, e)
			return
		}
		again, err := decoder.Decode(encode(e))
		require.NoError(t, err)
		require.Equal(t, e, again)
	})
}
