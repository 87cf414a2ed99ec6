package mailbox

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/pressurelab/pressurelab/lab/mailbox/internal/roundtrip"
)

func (c *Config[T]) encode(value T) (data []byte, err error) {
	defer catch("the encoder", &err)
	if c.Encode == nil {
		return json.Marshal(value)
	}
	return c.Encode(value)
}

func (c *Config[T]) decode(data []byte) (value T, err error) {
	defer catch("the decoder", &err)
	if c.Decode == nil {
		err = json.Unmarshal(data, &value)
		return value, err
	}
	return c.Decode(data)
}

// roundTrip returns a value's encoding, and the value as a restart would find it.
// Neither shares memory with the original.
func (c *Config[T]) roundTrip(value T) (data []byte, back T, err error) {
	defer catch("a method of its value", &err)
	if data, err = c.encode(value); err != nil {
		return nil, back, fmt.Errorf("encoding its value: %w", err)
	}
	if c.Encode != nil {
		data = bytes.Clone(data) // it may be the value itself
	}
	if back, err = c.decode(data); err != nil {
		return nil, back, fmt.Errorf("its value could not be read back from the store: %w", err)
	}
	if c.Encode == nil { // what the user's own encoding leaves out, the user chose to
		if err := roundtrip.Check("Value", value, back); err != nil {
			return nil, back, fmt.Errorf("stored as JSON, %w: change the payload's type, or set Config.Encode and Decode", err)
		}
	}
	return data, back, nil
}
