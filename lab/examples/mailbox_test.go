package examples_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// mailboxBus is channelBus with a mailbox in place of each channel.
type mailboxBus struct{ boxes []*mailbox.Mailbox[lab.Event] }

func newMailboxBus() *mailboxBus { return &mailboxBus{} }

func (b *mailboxBus) Subscribe(ctx context.Context, s lab.Subscriber) error {
	box, err := mailbox.Open(ctx, mailbox.Config[lab.Event]{
		Classes: []mailbox.Class{
			{Name: "price", Kind: mailbox.State, Use: mailbox.Coalesce},
			{Name: "other", Kind: mailbox.Command}, // never shed
		},
		Handle: func(_ context.Context, m mailbox.Message[lab.Event]) error {
			s.Deliver(m.Value)
			return nil
		},
		OnShed: func(m mailbox.Message[lab.Event], why mailbox.Reason) { s.Declare(lab.Shed(m.Value, why)) },
	})
	if err == nil {
		b.boxes = append(b.boxes, box)
	}
	return err
}

func (b *mailboxBus) Publish(ctx context.Context, e lab.Event) (err error) {
	message := mailbox.Message[lab.Event]{Value: e, Class: "other", Key: e.Key}
	if e.Class == "price" {
		message.Class = "price"
	}
	for _, box := range b.boxes {
		err = errors.Join(err, box.Put(ctx, message))
	}
	return err
}

func (b *mailboxBus) Close() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	for _, box := range b.boxes {
		_, unfinished := box.Shutdown(ctx)
		err = errors.Join(err, unfinished)
	}
	return err
}

func TestAMailboxBusHonoursTheAdapterContract(t *testing.T) {
	labtest.TestBus(t, func(*testing.T) lab.Bus { return newMailboxBus() })
}

func TestAMailboxForEachSubscriberCuresIt(t *testing.T) {
	r := labtest.RunVirtual(t, labtest.Parse(t, overload), lab.WithBus(newMailboxBus))

	screen, archive := r.Total.Subscribers["screen"], r.Total.Subscribers["archive"]
	assert.EqualValues(t, 5000, screen.Completed)
	assert.InDelta(t, 1050, archive.Completed, 5, "what it has time for")
	assert.Equal(t, 5000-archive.Completed, archive.Replaced)
	assert.InDelta(t, 255, float64(archive.StalenessMax), 10, "one round of 50 keys")
}
