// Package rabbitbus runs the lab over RabbitMQ, with a classic or a quorum queue for
// each subscriber.
//
// A run has one direct exchange. Queues are durable, events are persistent, and the
// publisher waits for confirms. What a queue drops or gives up goes to a dead-letter
// queue, which is how the report can name it. All of them expire if the lab is killed.
package rabbitbus

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/url"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/address"
	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Opener joins the server at url, which is amqp:// or amqps://, and may carry
// USER:PASSWORD@ and a virtual host. Its options are queue_type (classic, the default,
// or quorum), tls_ca, tls_cert and tls_key, and the client's own, such as
// auth_mechanism=external. The bus is a [bus.Queue].
func Opener(url string) bus.Opener {
	return func(ctx context.Context, setup bus.Setup) (bus.Bus, error) {
		u, err := address.ParseOne(url)
		if err != nil {
			return nil, err
		}
		at := &adapter.Endpoint{Name: "RabbitMQ at " + address.Redact(url), Separator: ".", Setup: setup}
		b := &broker{Endpoint: at, url: u, exchange: at.Topic("events"), queueType: cmp.Or(address.Take(u, "queue_type"), amqp.QueueTypeClassic)}
		if b.queueType != amqp.QueueTypeClassic && b.queueType != amqp.QueueTypeQuorum {
			return nil, fmt.Errorf("%v: queue_type must be classic or quorum", b)
		}
		if b.tls, err = address.TLS(u, u.Scheme == "amqps"); err != nil {
			return nil, err
		}
		for name := range u.Query() {
			if name != "auth_mechanism" && name != "heartbeat" {
				return nil, fmt.Errorf("%v: the options are queue_type, tls_ca, tls_cert, tls_key, auth_mechanism and heartbeat", b)
			}
		}
		return workqueue.Open(ctx, at, b)
	}
}

type broker struct {
	*adapter.Endpoint
	url       *url.URL
	tls       *tls.Config
	queueType string
	exchange  string
	declared  bool // something of the run
}

// session is a connection with one channel.
type session struct {
	*amqp.Channel
	conn      *amqp.Connection
	transport *adapter.Transport
	over      context.Context // ends with the channel, and says why
}

func (b *broker) dial(transport *adapter.Transport) (*session, error) {
	conn, err := amqp.DialConfig(b.url.String(), amqp.Config{
		TLSClientConfig: b.tls,
		Heartbeat:       time.Nanosecond, // the server's: the client's own would end a stall of 15 s
		Properties:      amqp.Table{"connection_name": "pressurelab"},
		Dial: func(network, address string) (net.Conn, error) {
			conn, err := transport.Dial(network, address)
			if err != nil {
				return nil, err
			}
			return conn, conn.SetDeadline(time.Now().Add(adapter.ConnectLimit)) // lifted after the handshake
		},
	})
	if err != nil {
		return nil, err
	}
	channel, err := conn.Channel()
	if err != nil {
		conn.Close()
		return nil, err
	}
	over, end := context.WithCancelCause(context.Background())
	closed := channel.NotifyClose(make(chan *amqp.Error, 1))
	go func() {
		if failure := <-closed; failure != nil && failure.Server {
			end(reply{failure})
		}
		end(io.EOF) // the client's own words hold port numbers
	}()
	return &session{channel, conn, transport, over}, nil
}

// reply is the server's reason for closing a channel.
type reply struct{ failure *amqp.Error }

func (r reply) Error() string { return r.failure.Reason }

// why waits for the end of a session that has failed.
func (s *session) why() error {
	<-s.over.Done()
	return context.Cause(s.over)
}

func (s *session) Close() {
	s.conn.Close()
	<-s.over.Done()
}

// manage has a connection of its own for each task: the client takes no context, so
// only cutting one can bound it, and a restart of the server then needs no mending.
func (b *broker) manage(ctx context.Context, task func(*session) error) error {
	transport := adapter.NewTransport(0, scenario.Link{})
	defer transport.Cut()
	defer context.AfterFunc(ctx, transport.Cut)()
	s, err := b.dial(transport)
	if err != nil {
		return err
	}
	defer s.Close()
	return task(s)
}

// Open makes the run's exchange. That goes when its last queue does, so it has one that
// only keeps it until the run's end. Making and reading that queue takes each permission
// that the run will need.
func (b *broker) Open(transport *adapter.Transport) error {
	return b.manage(transport.Context(), func(s *session) error {
		// One at a time: a refusal closes the channel.
		err := b.declare(s, b.anchor(), amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeClassic})
		if b.declared = err == nil; b.declared {
			err = s.ExchangeDeclare(b.exchange, amqp.ExchangeDirect, true, true, false, false, nil)
		}
		if err != nil {
			return workqueue.Need("the permission to configure", err)
		}
		if err = s.QueueBind(b.anchor(), b.anchor(), b.exchange, false, nil); err == nil {
			_, _, err = s.Get(b.anchor(), true)
		}
		if err != nil {
			return workqueue.Need("the permissions to write and to read", err)
		}
		return b.tryPublish(s)
	})
}

func (b *broker) anchor() string { return b.exchange + ".anchor" }

// tryPublish sends one message that no queue takes. The server does not tell its size limit,
// and answers a publish that is too large or forbidden by closing the channel.
func (b *broker) tryPublish(s *session) error {
	if err := s.Confirm(false); err != nil {
		return err
	}
	alarms, confirmed := s.alarms(), make(chan bool, 1)
	go func() { // a write to a server that does not read ends only with the connection
		trial, err := s.PublishWithDeferredConfirm(b.exchange, "trial", false, false, amqp.Publishing{Body: make([]byte, b.MessageSize())})
		confirmed <- err == nil && trial.Wait()
	}()
	select {
	case ok := <-confirmed:
		if ok {
			return nil
		}
	case alarm := <-alarms:
		if alarm.Active {
			s.transport.Cut()
			<-confirmed
			return blocked(alarm)
		}
		<-confirmed
	}
	err := s.why()
	if r, ok := err.(reply); ok && r.failure.Code == amqp.PreconditionFailed {
		return adapter.Unsupported("%v: use a smaller payload, or raise max_message_size", err)
	}
	return err
}

func (b *broker) Close(ctx context.Context) error {
	if !b.declared {
		return nil
	}
	return b.manage(ctx, func(s *session) error {
		if _, err := s.QueueDelete(b.anchor(), false, false, false); err != nil {
			return err
		}
		return s.ExchangeDelete(b.exchange, false, false)
	})
}
