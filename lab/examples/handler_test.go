package examples_test

import (
	"context"
	"testing"
	"time"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

func TestTheIndexerKeepsUpWithARush(t *testing.T) {
	s := labtest.Parse(t, `
subscribers: [{name: indexer, workers: 8}]
phases: [{name: rush, duration: 10s, rate: 1000}]`)

	labtest.RunVirtual(t, s, lab.WithHandler("indexer", func(ctx context.Context, e lab.Event) error {
		time.Sleep(5 * time.Millisecond) // your code
		return nil
	}))
}

func declare(s lab.Subscriber, e lab.Event, why mailbox.Reason) {
	s.Declare(lab.Loss{Outcome: bus.Replaced, IDs: []uint64{e.ID}}) // it knows which
	s.Declare(lab.Loss{Cause: "queue full", Count: 1})              // it only counts; the default outcome is Dropped
	s.Declare(lab.Shed(e, why))                                     // in a mailbox's OnShed
}

var _ = declare // the manual quotes it
