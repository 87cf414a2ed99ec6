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
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/address"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

const (
	defaultQoS = 1

	// answerLimit is how long the broker may leave a request unanswered.
	answerLimit = 5 * time.Second
)

// windows is how many publishes may wait for their answers, by QoS. Mosquitto
// allows a client 20 at QoS 2, and MQTT 3.1.1 has no way to refuse the next.
var windows = [...]int{256, 256, 20}

// Opener joins the broker at url: mqtt:// or tcp://, or for TLS mqtts://, ssl://,
// tls://, tcps:// or mqtt+ssl://. It may carry USER:PASSWORD@. The scenario's
// bus_options choose the QoS, which is 1 if they do not.
func Opener(url string) bus.Opener {
	return func(ctx context.Context, setup bus.Setup) (bus.Bus, error) {
		d, err := newDriver(url, setup.Options)
		if err != nil {
			return nil, err
		}
		return adapter.Open(ctx, d, setup.Run)
	}
}

type driver struct {
	url  *url.URL
	host string      // with its port
	tls  *tls.Config // nil without TLS
	qos  byte        // the publisher's
}

func newDriver(raw string, o scenario.BusOptions) (d driver, err error) {
	if d.url, err = address.ParseOne(raw); err != nil {
		return d, err
	}
	if d.url.RawQuery != "" {
		return d, fmt.Errorf("%s: an MQTT address takes no options after ?; the scenario chooses the QoS, as in bus_options: {qos: 2}", address.Redact(raw))
	}
	port := "1883"
	switch d.url.Scheme {
	case "mqtt", "tcp":
	case "mqtts", "ssl", "tls", "tcps", "mqtt+ssl":
		port, d.tls = "8883", &tls.Config{ServerName: d.url.Hostname()}
	default:
		return d, fmt.Errorf("%s: an MQTT address starts with mqtt:// or mqtts://", address.Redact(raw))
	}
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

func (d driver) String() string {
	return fmt.Sprintf("MQTT (QoS %d) at %s", d.qos, address.Redact(d.url.String()))
}

func (driver) Separator() string { return "/" }

// Unapplied includes a QoS above the publisher's, as the lower of the two holds.
func (d driver) Unapplied(o scenario.BusOptions) scenario.BusOptions {
	o.SocketBuffer = 0
	if o.QoS != nil && *o.QoS <= int(d.qos) {
		o.QoS = nil
	}
	return o
}

// session is one connection. It does not reconnect, because the client would
// then forget its subscription and report QoS 0 publishes as sent.
type session struct {
	client mqtt.Client
	over   context.Context // ends with the connection, and says why
}

func (d driver) connect(line *adapter.Line) (session, error) {
	over, end := context.WithCancelCause(line.Context())
	o := mqtt.NewClientOptions().
		SetClientID("pressure" + rand.Text()[:15]). // every broker takes 23 letters and digits
		SetProtocolVersion(4).
		SetAutoReconnect(false).
		SetKeepAlive(0). // or a stalled client would hang up before the broker acts
		SetConnectTimeout(adapter.ConnectLimit).
		SetWriteTimeout(answerLimit).
		SetConnectionLostHandler(func(_ mqtt.Client, err error) { end(err) }).
		SetCustomOpenConnectionFn(func(*url.URL, mqtt.ClientOptions) (net.Conn, error) {
			return line.DialTLS(d.host, d.tls)
		})
	o.Servers = []*url.URL{d.url}
	o.Logger = slog.New(slog.DiscardHandler) // the default formats every packet, then discards it

	s := session{mqtt.NewClient(o), over}
	connecting := s.client.Connect()
	if connecting.Wait(); connecting.Error() != nil {
		end(nil)
		return s, connecting.Error()
	}
	return s, nil
}

// await waits for the broker's answer to a request.
func (s session) await(request mqtt.Token) error {
	select {
	case <-request.Done():
	case <-s.over.Done():
	case <-time.After(answerLimit):
	}
	select {
	case <-request.Done(): // an answer counts, even if the connection has since ended
		if request.Error() == nil {
			return nil
		}
	default:
	}
	return cmp.Or(context.Cause(s.over), request.Error(), errNoAnswer)
}

var errNoAnswer = fmt.Errorf("no answer within %v", answerLimit)

func (s session) Close() { s.client.Disconnect(uint(adapter.CloseLimit.Milliseconds())) }
