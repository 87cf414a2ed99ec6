package mqttbus_test

import (
	"net"
	"sync"
	"testing"

	"github.com/eclipse/paho.mqtt.golang/packets"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/broker/mqttbus"
	"github.com/pressurelab/pressurelab/lab/bus"
)

// demandKeepAlive imitates the handshake of Mosquitto 2.0.12 and later with
// max_keepalive, which Debian 12's does not have. It sends on each that it takes.
func demandKeepAlive(t *testing.T, most uint16, taken chan<- uint16) (url string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var serving sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		serving.Wait()
	})
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			if hello, err := packets.ReadPacket(conn); err == nil {
				answer := packets.NewControlPacket(packets.Connack).(*packets.ConnackPacket)
				if asked := hello.(*packets.ConnectPacket).Keepalive; asked == 0 || asked > most {
					answer.ReturnCode = packets.ErrRefusedIDRejected
				} else {
					taken <- asked
				}
				_ = answer.Write(conn)
				_, _ = packets.ReadPacket(conn) // until the client goes
			}
			conn.Close()
		}
	})
	return "mqtt://" + listener.Addr().String()
}

func TestABrokerThatDemandsAKeepAliveGetsOneThatItTakes(t *testing.T) {
	for most, want := range map[uint16]uint16{65535: 600, 600: 600, 120: 60, 10: 10} {
		taken := make(chan uint16, 1)
		b, err := mqttbus.Opener(demandKeepAlive(t, most, taken))(t.Context(), bus.Setup{})
		require.NoError(t, err)
		require.NoError(t, b.Close())
		assert.Equal(t, want, <-taken, "with max_keepalive %d", most)
	}
}

func TestABrokerThatTakesNoKeepAliveIsExplained(t *testing.T) {
	_, err := mqttbus.Opener(demandKeepAlive(t, 1, nil))(t.Context(), bus.Setup{})
	assert.ErrorContains(t, err, "max_keepalive")
}
