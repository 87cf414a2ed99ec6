//go:build pressure

package broker_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
	"github.com/pressurelab/pressurelab/lab/bus"
)

func TestASilentBrokerIsAnErrorWithinFiveSeconds(t *testing.T) {
	onEachBroker(t, func(t *testing.T, start start) {
		for _, secure := range []bool{false, true} {
			proxy := brokertest.NewProxy(t, start(t, brokertest.Config{TLS: secure}))
			proxy.Freeze()
			began := time.Now()
			_, err := tryOpen(t, proxy.URL, bus.Setup{})
			assert.ErrorContains(t, err, host(t, proxy.URL))
			assert.Less(t, time.Since(began), 5*time.Second)
		}
	})
}

func TestCloseDoesNotWaitForEverOnASilentBroker(t *testing.T) {
	onEachBroker(t, func(t *testing.T, start start) {
		proxy := brokertest.NewProxy(t, start(t, plain))
		b := open(t, proxy.URL, defaults)
		w := subscribe(t, b, defaults)
		proxy.Freeze()
		publish(t, b, 1, 30, 100)
		began := time.Now()
		assert.NoError(t, b.Close())
		assert.Less(t, time.Since(began), 8*time.Second)
		assert.Contains(t, w.noted(), "never acknowledged")
	})
}
