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
	driver    driver
	transport *adapter.Transport
	in        *adapter.Inbox
	qos       byte

	// The client may be in its handler after Disconnect has returned.
	delivering sync.Mutex
	received   uint64
	stopped    bool
}

func (d driver) Subscribe(transport *adapter.Transport, in *adapter.Inbox) (stop func(), err error) {
	s := &subscription{driver: d, transport: transport, in: in}
	if s.qos, err = chooseQoS(in.Options, d.qos); err != nil {
		return nil, err
	}
	first, err := s.subscribe()
	if err != nil {
		return nil, err
	}
	closing, beginClosing := context.WithCancel(transport.Context())
	var keeping sync.WaitGroup
	keeping.Go(func() { s.keep(closing, first) })
	return func() {
		beginClosing()
		keeping.Wait()
		s.delivering.Lock()
		defer s.delivering.Unlock()
		s.stopped = true
	}, nil
}

func (s *subscription) subscribe() (session, error) {
	conn, err := s.driver.connect(s.transport)
	if err != nil {
		return conn, err
	}
	// Unsubscribing removes the topic's own handler, with events still on their way.
	conn.client.AddRoute("#", s.receive)
	request := conn.client.Subscribe(s.in.Topic, s.qos, nil)
	if err := conn.await(request); err != nil {
		conn.Close()
		return conn, err
	}
	switch granted := request.(*mqtt.SubscribeToken).Result()[s.in.Topic]; {
	case granted > 2:
		conn.Close()
		return conn, errors.New("the broker refused the subscription")
	case granted < s.qos:
		s.in.Note(fmt.Sprintf("the broker granted QoS %d instead of %d", granted, s.qos))
	}
	return conn, nil
}

func (s *subscription) receive(_ mqtt.Client, m mqtt.Message) {
	s.delivering.Lock()
	defer s.delivering.Unlock()
	if !s.stopped {
		s.in.Receive(m.Payload())
		s.received++
	}
}

// keep subscribes afresh whenever the connection is lost, until closing ends.
func (s *subscription) keep(closing context.Context, conn session) {
	for {
		select {
		case <-closing.Done():
			s.drain(conn)
			conn.Close()
			return
		case <-conn.over.Done():
		}
		err := context.Cause(conn.over)
		s.in.Lost(err)
		for err != nil {
			if !adapter.Pause(closing, adapter.RetryPause) {
				return
			}
			conn, err = s.subscribe()
		}
		s.in.Resumed()
	}
}

// drain unsubscribes, and takes what the broker still has. MQTT cannot say that
// nothing is left, and the broker answers requests ahead of its queue, so this asks
// until an answer comes with no event around it. Behind a slow handler or link an
// answer may take any time.
func (s *subscription) drain(conn session) {
	for {
		before := s.count()
		select {
		case <-conn.client.Unsubscribe(s.in.Topic).Done():
		case <-conn.over.Done():
		}
		if !adapter.Pause(conn.over, quiet) || s.count() == before {
			return
		}
	}
}

// count waits for a delivery that is in progress.
func (s *subscription) count() uint64 {
	s.delivering.Lock()
	defer s.delivering.Unlock()
	return s.received
}
