// Package broker chooses a bus by its address.
//
// Every bus here gives the publisher and each subscriber a connection of its
// own, keeps a run to topics of its own, and shows no password. Each is a
// bus.Wired and a fmt.Stringer. Importing this package compiles all the clients
// and a NATS server; natsbus, redisbus and mqttbus each bring only their own.
package broker

import (
	"fmt"
	"strings"

	"github.com/pressurelab/pressurelab/lab/broker/internal/address"
	"github.com/pressurelab/pressurelab/lab/broker/mqttbus"
	"github.com/pressurelab/pressurelab/lab/broker/natsbus"
	"github.com/pressurelab/pressurelab/lab/broker/redisbus"
	"github.com/pressurelab/pressurelab/lab/bus"
)

// Opener chooses by the start of spec. The rest is read when the bus is opened.
//
//	nats                                       a NATS server in this process
//	nats://  tls://                            a NATS server, or a list of them
//	redis://  rediss://                        Redis pub/sub
//	mqtt://  tcp://                            MQTT
//	mqtts://  ssl://  tcps://  mqtt+ssl://     MQTT over TLS
func Opener(spec string) (bus.Opener, error) {
	spec = strings.TrimSpace(spec)
	if strings.EqualFold(spec, "nats") {
		return natsbus.Embedded(), nil
	}
	switch address.Scheme(spec) {
	case "nats", "tls":
		return natsbus.Opener(spec), nil
	case "redis", "rediss":
		return redisbus.Opener(spec), nil
	case "mqtt", "tcp", "mqtts", "ssl", "tcps", "mqtt+ssl":
		return mqttbus.Opener(spec), nil
	}
	return nil, fmt.Errorf("unknown bus %q: use nats for an embedded server, or a URL such as "+
		"nats://localhost:4222, redis://localhost:6379 or mqtt://localhost:1883 "+
		"(with TLS: tls://, rediss://, mqtts://)", address.Redact(spec))
}
