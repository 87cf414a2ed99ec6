package mqttbus

import (
	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
)

func (d driver) Publisher(transport *adapter.Transport, to adapter.Reporter) (adapter.Publisher, error) {
	return adapter.Pipeline(transport, to, windows[d.qos], func() (adapter.Sender, error) {
		s, err := d.connect(transport)
		return sender{s, d.qos}, err
	})
}

type sender struct {
	session
	qos byte
}

// Send takes an event of QoS 0 as acknowledged once it has been written.
func (s sender) Send(batch []adapter.Message, answers []error) {
	requests := make([]mqtt.Token, 0, len(batch))
	for _, m := range batch {
		request := s.client.Publish(m.Topic, s.qos, false, m.Data)
		requests = append(requests, request)
		if request.Error() != nil {
			break // each of the rest could block as long
		}
	}
	// Answers come in order, so none follows the first that is missing.
	var err error
	for i := range batch {
		if err == nil {
			err = s.await(requests[i])
		}
		answers[i] = err
	}
}
