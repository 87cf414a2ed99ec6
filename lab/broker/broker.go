// Package broker chooses a bus by its address.
//
// Every bus here gives the publisher and each subscriber a connection of its
// own, keeps a run to topics of its own, and shows no password. Each is a
// bus.Wired and a fmt.Stringer. Importing this package compiles all the clients
// and two servers; each package under it whose name ends in bus brings only its own.
package broker

import (
	"fmt"
	"strings"

	"github.com/pressurelab/pressurelab/lab/broker/internal/address"
	"github.com/pressurelab/pressurelab/lab/broker/jetstreambus"
	"github.com/pressurelab/pressurelab/lab/broker/kafkabus"
	"github.com/pressurelab/pressurelab/lab/broker/mqttbus"
	"github.com/pressurelab/pressurelab/lab/broker/natsbus"
	"github.com/pressurelab/pressurelab/lab/broker/rabbitbus"
	"github.com/pressurelab/pressurelab/lab/broker/redisbus"
	"github.com/pressurelab/pressurelab/lab/broker/redisstreambus"
	"github.com/pressurelab/pressurelab/lab/bus"
)

// Opener chooses by the start of spec. The rest is read when the bus is opened.
//
//	nats                                       a NATS server in this process
//	nats://  tls://                            a NATS server, or a list of them
//	redis://  rediss://                        Redis pub/sub
//	mqtt://  tcp://                            MQTT
//	mqtts://  ssl://  tcps://  mqtt+ssl://     MQTT over TLS
//
// These are each a [bus.Queue]:
//
//	jetstream                                  a JetStream server in this process
//	jetstream://  jetstream+tls://             JetStream, on one server or a list
//	amqp://  amqps://                          RabbitMQ
//	redis+streams://  rediss+streams://        Redis Streams
//	kafka                                      an imitation of Kafka in this process
//	kafka://  kafka+tls://                     Kafka, at one broker or a list
func Opener(spec string) (bus.Opener, error) {
	spec = strings.TrimSpace(spec)
	switch strings.ToLower(spec) {
	case "nats":
		return natsbus.Embedded(), nil
	case "jetstream":
		return jetstreambus.Embedded(), nil
	case "kafka":
		return kafkabus.Imitation(), nil
	}
	switch address.Scheme(spec) {
	case "nats", "tls":
		return natsbus.Opener(spec), nil
	case "redis", "rediss":
		return redisbus.Opener(spec), nil
	case "mqtt", "tcp", "mqtts", "ssl", "tcps", "mqtt+ssl":
		return mqttbus.Opener(spec), nil
	case "jetstream", "jetstream+tls":
		return jetstreambus.Opener(spec), nil
	case "amqp", "amqps":
		return rabbitbus.Opener(spec), nil
	case "redis+streams", "rediss+streams":
		return redisstreambus.Opener(spec), nil
	case "kafka", "kafka+tls":
		return kafkabus.Opener(spec), nil
	}
	return nil, fmt.Errorf("unknown bus %q: use nats or jetstream for an embedded server, kafka for an imitation, or a URL that starts with "+
		"nats://, redis://, mqtt://, jetstream://, amqp://, redis+streams:// or kafka:// "+
		"(with TLS: tls://, rediss://, mqtts://, jetstream+tls://, amqps://, rediss+streams://, kafka+tls://)", address.Redact(spec))
}
