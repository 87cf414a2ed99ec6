package mqttbus

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
)

const (
	clientPrefix = "pressure"

	// answerLimit is how long the broker may leave a request unanswered.
	answerLimit = 5 * time.Second
)

// session is one connection. It does not reconnect, because the client would
// then forget its subscription and report QoS 0 publishes as sent.
type session struct {
	client mqtt.Client
	over   context.Context // ends with the connection, and says why
}

// keepAlives are tried in turn. Without one, a stalled client meets the broker's queue
// limits and no other. But a broker may demand one, and MQTT 3.1.1 gives it no way to
// say so, or how short, but to reject the client's identifier.
var keepAlives = [...]time.Duration{0, 10 * time.Minute, time.Minute, 10 * time.Second, 5 * time.Second}

func (d driver) connect(transport *adapter.Transport) (s session, err error) {
	for i := d.keepAlive.Load(); int(i) < len(keepAlives); i++ {
		if s, err = d.connectWith(transport, keepAlives[i]); err == nil {
			d.keepAlive.Store(i)
		}
		if !errors.Is(err, packets.ErrorRefusedIDRejected) {
			return s, err
		}
	}
	return s, fmt.Errorf("%w: the broker must take a client ID that starts with %q, and a keep-alive of %v (Mosquitto's max_keepalive)",
		err, clientPrefix, keepAlives[len(keepAlives)-1])
}

func (d driver) connectWith(transport *adapter.Transport, keepAlive time.Duration) (session, error) {
	over, end := context.WithCancelCause(transport.Context())
	o := mqtt.NewClientOptions().
		SetClientID(clientPrefix + rand.Text()[:15]). // every broker takes 23 letters and digits
		SetProtocolVersion(4).
		SetAutoReconnect(false).
		SetKeepAlive(keepAlive).
		SetPingTimeout(24 * time.Hour). // or a stalled client would hang up before the broker acts
		SetConnectTimeout(adapter.ConnectLimit).
		SetWriteTimeout(answerLimit).
		SetConnectionLostHandler(func(_ mqtt.Client, err error) { end(err) }).
		SetCustomOpenConnectionFn(func(*url.URL, mqtt.ClientOptions) (net.Conn, error) {
			return transport.DialTLS(d.host, d.tls)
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

func (s session) Over() context.Context { return s.over }

func (s session) Close() { s.client.Disconnect(uint(adapter.CloseLimit.Milliseconds())) }
