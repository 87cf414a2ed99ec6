package broker_test

import (
	"testing"

	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/labtest"
)

func TestJetStream(t *testing.T) {
	t.Parallel()
	testQueue(t, brokertest.JetStream(t, plain))
}

func TestRedisStreams(t *testing.T) {
	t.Parallel()
	testQueue(t, brokertest.RedisStreams(t, plain))
}

func TestKafkaOrItsImitation(t *testing.T) {
	t.Parallel()
	testQueue(t, brokertest.Kafka(t, plain))
}

func TestRabbitMQ(t *testing.T) {
	t.Parallel()
	url := brokertest.RabbitMQ(t, plain)
	for _, queueType := range []string{"classic", "quorum"} {
		t.Run(queueType, func(t *testing.T) { testQueue(t, url+"?queue_type="+queueType) })
	}
}

func testQueue(t *testing.T, url string) {
	t.Run("conforms as a bus", func(t *testing.T) {
		labtest.TestBus(t, func(t *testing.T) bus.Bus { return open(t, url, defaults) })
	})
	t.Run("conforms as a queue", func(t *testing.T) {
		labtest.TestQueue(t, func(t *testing.T) bus.Queue { return open(t, url, defaults).(bus.Queue) })
	})
}
