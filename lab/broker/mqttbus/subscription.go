package mqttbus

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
)

// quiet is how long nothing must arrive for the broker to count as drained.
const quiet = 20 * time.Millisecond

type subscription struct {
	session
	driver driver
	in     *adapter.Inbox
	qos    byte

	// The client may be in its handler after Disconnect has returned.
	delivering sync.Mutex
	received   uint64
	stopped    bool
}

func (d driver) Subscribe(in *adapter.Inbox) (_ adapter.Consumer, err error) {
	s := &subscription{driver: d, in: in}
	if s.qos, err = chooseQoS(in.Options, d.qos); err != nil {
		return nil, err
	}
	return s, s.Connect()
}

func (s *subscription) Connect() (err error) {
	if s.session, err = s.driver.connect(s.in.Transport); err != nil {
		return err
	}
	if err = s.subscribe(); err != nil {
		s.Close()
	}
	return err
}

func (s *subscription) subscribe() error {
	// Unsubscribing removes the topic's own handler, with events still on their way.
	s.client.AddRoute("#", s.receive)
	request := s.client.Subscribe(s.in.Topic, s.qos, nil)
	if err := s.await(request); err != nil {
		return err
	}
	switch granted := request.(*mqtt.SubscribeToken).Result()[s.in.Topic]; {
	case granted > 2:
		return errors.New("the broker refused the subscription")
	case granted < s.qos:
		s.in.Note(fmt.Sprintf("the broker granted QoS %d instead of %d", granted, s.qos))
	}
	return nil
}

func (s *subscription) receive(_ mqtt.Client, m mqtt.Message) {
	s.delivering.Lock()
	defer s.delivering.Unlock()
	if !s.stopped {
		s.in.Receive(m.Payload())
		s.received++
	}
}

func (s *subscription) Receive(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-s.over.Done():
	}
	return context.Cause(s.over)
}

// Leave unsubscribes, and takes what the broker still has. MQTT cannot say that
// nothing is left, and the broker answers requests ahead of its queue, so this asks
// until an answer comes with no event around it. Behind a slow handler or link an
// answer may take any time.
func (s *subscription) Leave() {
	for {
		before := s.count()
		select {
		case <-s.client.Unsubscribe(s.in.Topic).Done():
		case <-s.over.Done():
		}
		if !adapter.Pause(s.over, quiet) || s.count() == before {
			return
		}
	}
}

// Drain waits for the last delivery.
func (s *subscription) Drain() {
	s.delivering.Lock()
	defer s.delivering.Unlock()
	s.stopped = true
}

// count waits for a delivery that is in progress.
func (s *subscription) count() uint64 {
	s.delivering.Lock()
	defer s.delivering.Unlock()
	return s.received
}
