package mailbox_test

import (
	"context"
	"encoding/json"
	"math/big"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

func putValue[T any](t *testing.T, value T) error {
	return stalled[T](t, durableCommands, forgetfulStore{}).Put(t.Context(), mailbox.Message[T]{Value: value})
}

// stamp keeps its field through methods of its own.
type stamp struct{ at time.Time }

func (s stamp) MarshalText() ([]byte, error)     { return s.at.MarshalText() }
func (s *stamp) UnmarshalText(text []byte) error { return s.at.UnmarshalText(text) }

// ring is a cycle when it is decoded.
type ring struct{ self *ring }

func (r *ring) UnmarshalJSON([]byte) error {
	r.self = r
	return nil
}

// decimal holds one number in several ways, and encodes the shortest.
type decimal struct{ digits, scale float64 }

func (d decimal) MarshalJSON() ([]byte, error) { return json.Marshal(d.digits / d.scale) }
func (d decimal) Equal(other decimal) bool     { return d.digits/d.scale == other.digits/other.scale }
func (d *decimal) UnmarshalJSON(data []byte) error {
	d.scale = 1
	return json.Unmarshal(data, &d.digits)
}

// These have an Equal that overlooks what JSON drops, and no encoding of their own.
type (
	account struct{ ID, cents int }
	booking struct {
		decimal
		Seats int
	}
)

func (a account) Equal(other account) bool { return a.ID == other.ID }
func (b booking) Equal(other booking) bool { return b.decimal.Equal(other.decimal) }

// fragile has a comparison that panics.
type fragile struct{ n int }

func (fragile) MarshalJSON() ([]byte, error) { return []byte("{}"), nil }
func (fragile) Cmp(fragile) int              { panic("no order") }

// generated is laid out as protobuf's messages are.
type generated struct {
	state         *int
	Name          string
	unknownFields []byte
	sizeCache     int32
}

func (*generated) ProtoReflect() {}

func TestAValueThatJSONWouldChangeIsRejectedByTheNameOfItsField(t *testing.T) {
	type (
		line   struct{ cents int }
		Buyer  struct{ Name string }
		Seller struct{ Name string }
		sale   struct {
			Buyer
			Seller
		}
		timed struct {
			time.Time
			Amount int
		}
		skipped struct {
			Token string `json:"-"`
		}
	)
	for want, err := range map[string]error{
		"Value.Lines[1].cents would change":           putValue(t, struct{ Lines []*line }{[]*line{{}, {cents: 5}}}),
		"Value.Buyer.Name would change":               putValue(t, sale{Buyer{"a"}, Seller{"b"}}),
		"Value.Amount would change":                   putValue(t, timed{time.Now(), 5}),
		"Value.cents would change":                    putValue(t, account{ID: 1, cents: 5}),
		"Value.Seats would change":                    putValue(t, booking{decimal{1, 1}, 2}),
		"Value.state would change":                    putValue(t, struct{ state int }{1}),
		"Value.unknownFields would change":            putValue(t, &generated{unknownFields: []byte{1}}),
		"Value.Rate would change":                     putValue(t, struct{ Rate *big.Float }{big.NewFloat(0.1)}),
		"Value.Token would change":                    putValue(t, skipped{"t"}),
		`Value["n"] would change from int64 to float`: putValue(t, map[string]any{"n": int64(1<<53 + 1)}),
		"Value[0] would change from []uint8 to str":   putValue(t, []any{[]byte("x")}),
		`Value["\xff"] would change`:                  putValue(t, map[string]int{"\xff": 1}),
		"Value would change:":                         putValue(t, "\xff"),
		"Value.Body would change":                     putValue(t, struct{ Body json.RawMessage }{json.RawMessage(`{"a": 1}`)}),
	} {
		assert.ErrorIs(t, err, mailbox.ErrRejected, want)
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "Encode")
	}
	assert.ErrorIs(t, putValue(t, fragile{1}), mailbox.ErrRejected)
}

func TestAValueThatComesBackTheSameIsAccepted(t *testing.T) {
	type order struct {
		At       time.Time
		Due      *time.Time
		Stamp    stamp
		ByTime   map[time.Time]int
		Lines    []int          `json:",omitempty"`
		Tags     map[string]int `json:",omitempty"`
		Bytes    []byte         `json:",omitempty"`
		Extra    any
		Raw, Nil json.RawMessage
		Total    *big.Int
		Share    *big.Rat
		IP       net.IP
		Addr     netip.Addr
		Ring     *ring
		Price    decimal
		Proto    *generated
		unused   int
	}
	now, cycle := time.Now().In(time.FixedZone("CET", 3600)), new(ring)
	cycle.self = cycle
	assert.NoError(t, putValue(t, order{
		At: time.Now(), Due: &now, Stamp: stamp{now}, ByTime: map[time.Time]int{now: 1},
		Lines: []int{}, Tags: map[string]int{}, Bytes: []byte{}, Extra: map[string]any{"n": 1.5, "list": []any{"a", true, nil}},
		Raw: json.RawMessage(`{"a":1}`), Total: new(big.Int).Lsh(big.NewInt(1), 100), Share: big.NewRat(4, 2),
		IP: net.IP{10, 0, 0, 1}, Addr: netip.MustParseAddr("::1"), Ring: cycle, unused: 0,
		Price: decimal{1050, 100}, Proto: &generated{state: new(1), Name: "a", sizeCache: 3},
	}))
}

func TestACallerMayReuseItsBytesAfterADurablePut(t *testing.T) {
	same := func(data []byte) ([]byte, error) { return data, nil }
	for _, c := range []mailbox.Config[[]byte]{{}, {Encode: same, Decode: same}} {
		synctest.Test(t, func(t *testing.T) {
			var handled string
			c.Classes, c.Store = durableCommands, new(store)
			c.Handle = func(_ context.Context, m mailbox.Message[[]byte]) error {
				time.Sleep(time.Second)
				handled = string(m.Value)
				return nil
			}
			box, err := mailbox.Open(t.Context(), c)
			require.NoError(t, err)
			buffer := []byte("first")
			require.NoError(t, box.Put(t.Context(), mailbox.Message[[]byte]{Value: buffer}))
			copy(buffer, "later")
			_, err = box.Shutdown(t.Context())
			require.NoError(t, err)
			assert.Equal(t, "first", handled)
		})
	}
}
