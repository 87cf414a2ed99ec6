package main

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func TestItsSettingsMeetItsLimitsInASale(t *testing.T) {
	r := labtest.Simulate(t, labtest.Load(t, "orders.yaml"))

	stock, _ := r.Account("orders", "stock")
	assert.Greater(t, stock.Replaced, stock.Completed, "the sale is an overload")
}

// fromOutside is a tenth of the same load, with the warehouse as the subscriber.
// It judges only safety, which holds on any machine.
func fromOutside(t *testing.T) lab.Scenario {
	s := labtest.Load(t, "orders.yaml")
	inside := s.Subscribers[0]
	s.Subscribers = []scenario.Subscriber{{Name: "warehouse", Service: inside.Service, Workers: inside.Workers}}
	for i := range s.Phases {
		s.Phases[i].Duration /= 10
	}
	s.Report, s.SLO = scenario.Brief, scenario.SLO{Progress: time.Minute}
	// The service refuses orders past its limit, and sets aside those that the warehouse will not take.
	s.Expect = scenario.Expect{"warehouse": {Rejected: &scenario.Amount{Share: 0.5}, Failed: &scenario.Amount{Share: 0.05}, Pending: &scenario.Amount{}}}
	return s
}

func TestNoAcceptedOrderIsLostToOverloadOrSIGKILL(t *testing.T) {
	t.Parallel()
	var metrics []byte
	r := labtest.Run(t, fromOutside(t), lab.WithHandler("warehouse", judge), lab.WithBus(func() *rig {
		return &rig{store: filepath.Join(t.TempDir(), "orders.db"), before: func(r *rig, e lab.Event) (err error) {
			switch e.ID {
			case 300: // so that the mailbox is full at the first kill, however slowly the load comes
				r.pause()
			case 900, 1100, 1101, 1400:
				err = errors.Join(r.kill(), r.start())
			case 899:
				metrics, err = r.call(t.Context(), http.MethodGet, "/metrics", nil, http.Header{})
			}
			assert.NoError(t, err)
			return err
		}}
	}))

	orders, _ := r.Account("warehouse", "order")
	assert.Positive(t, orders.Rejected, "past the limit")
	assert.Positive(t, orders.Failed, "the dead letters")
	assert.Empty(t, r.Notes, "closing the rig checks that the service kept them")
	assert.Equal(t, orders.Published, orders.Completed+orders.Rejected+orders.Failed)
	assert.Contains(t, string(metrics), `pressurelab_mailbox_waiting_messages{class="order",mailbox="orders"} 100`)
	assert.Regexp(t, `ended_messages_total{class="stock",mailbox="orders",outcome="replaced"} [1-9]\d\d`, string(metrics))
}

func TestTheLabWouldNoticeIfTheStoreWereLost(t *testing.T) {
	t.Parallel()
	s := fromOutside(t)
	s.Phases, s.Drain = s.Phases[:1], new(time.Second)
	r, err := lab.Run(t.Context(), s, lab.WithBus(func() *rig {
		return &rig{store: filepath.Join(t.TempDir(), "orders.db"), before: func(r *rig, e lab.Event) error {
			switch e.ID {
			case 1:
				r.pause()
			case 50:
				assert.NoError(t, errors.Join(r.kill(), os.Remove(r.store), r.start()))
			}
			return nil
		}}
	}))

	require.NoError(t, err)
	assert.Equal(t, report.Fail, r.Verdict)
	orders, _ := r.Account("warehouse", "order")
	assert.Positive(t, orders.Unaccounted)
}
