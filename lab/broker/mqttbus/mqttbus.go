// Package mqttbus runs the lab over an MQTT 3.1.1 broker.
//
// The client queues nothing and acknowledges an event once it has been
// delivered, so a slow subscriber's events wait in the broker. Mosquitto drops
// the newest beyond its max_queued_messages, at any QoS, and tells neither
// side: they stay unaccounted.
package mqttbus

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"sync/atomic"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/address"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

const defaultQoS = 1

// windows is how many publishes may wait for their answers, by QoS. Mosquitto
// allows a client 20 at QoS 2, and MQTT 3.1.1 has no way to refuse the next.
var windows = [...]int{256, 256, 20}

// Opener joins the broker at url: mqtt:// or tcp://, or for TLS mqtts://, ssl://,
// tls://, tcps:// or mqtt+ssl://. It may carry USER:PASSWORD@, and its query may name
// the files tls_ca, tls_cert and tls_key. The scenario's bus_options choose the QoS,
// which is 1 if they do not.
func Opener(url string) bus.Opener {
	return func(ctx context.Context, setup bus.Setup) (bus.Bus, error) {
		d, err := newDriver(url, setup.Options)
		if err != nil {
			return nil, err
		}
		at := adapter.Endpoint{Name: fmt.Sprintf("MQTT (QoS %d) at %s", d.qos, address.Redact(url)), Separator: "/", Setup: setup}
		return adapter.OpenTried(ctx, at, d, "limit on a message, such as Mosquitto's message_size_limit or max_packet_size")
	}
}

type driver struct {
	url  *url.URL
	host string      // with its port
	tls  *tls.Config // nil without TLS
	qos  byte        // the publisher's

	keepAlive *atomic.Int32 // the index in keepAlives of the one that the broker took
}

func newDriver(raw string, o scenario.BusOptions) (d driver, err error) {
	if d.url, err = address.ParseOne(raw); err != nil {
		return d, err
	}
	port, secure := "1883", false
	switch d.url.Scheme {
	case "mqtt", "tcp":
	case "mqtts", "ssl", "tls", "tcps", "mqtt+ssl":
		port, secure = "8883", true
	default:
		return d, fmt.Errorf("%s: an MQTT address starts with mqtt:// or mqtts://", address.Redact(raw))
	}
	if d.tls, err = address.TLS(d.url, secure); err != nil {
		return d, err
	}
	if d.url.RawQuery != "" {
		return d, fmt.Errorf("%s: an MQTT address takes only tls_ca, tls_cert and tls_key after ?; the scenario chooses the QoS, as in bus_options: {qos: 2}", address.Redact(raw))
	}
	d.keepAlive = new(atomic.Int32)
	d.host = net.JoinHostPort(d.url.Hostname(), cmp.Or(d.url.Port(), port))
	d.qos, err = chooseQoS(o, defaultQoS)
	return d, err
}

func chooseQoS(o scenario.BusOptions, otherwise byte) (byte, error) {
	switch {
	case o.QoS == nil:
		return otherwise, nil
	case *o.QoS < 0 || *o.QoS > 2:
		return 0, fmt.Errorf("bus_options: qos is 0, 1 or 2, not %d", *o.QoS)
	}
	return byte(*o.QoS), nil
}

// Unapplied includes a QoS above the publisher's, as the lower of the two holds.
func (d driver) Unapplied(o scenario.BusOptions) scenario.BusOptions {
	if o.QoS != nil && *o.QoS <= int(d.qos) {
		o.QoS = nil
	}
	return o
}
