//go:build pressure

package broker_test

import (
	"testing"

	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
)

func TestKafka(t *testing.T) {
	t.Parallel()
	queueServer{brokertest.Kafka(t, plain), "max.poll.records", kafkaHolds}.test(t)
}
