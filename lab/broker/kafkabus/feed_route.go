package kafkabus

import (
	"encoding/binary"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pressurelab/pressurelab/lab/broker/internal/relay"
	"github.com/pressurelab/pressurelab/lab/internal/feed"
)

// target is reached directly over TLS, where the lab can neither read nor rewrite.
func (b *broker) target(topic string) relay.Target {
	target := relay.Target{Secure: b.tls != nil, Protocol: func(r *relay.Relay) (requests, replies relay.Copier) {
		c := &relayed{relay: r, topic: topic}
		return relay.Frames(sizeLength, frameLength, c.request), relay.Frames(sizeLength, frameLength, c.reply)
	}}
	for _, seed := range b.seeds {
		target.URLs = append(target.URLs, &url.URL{Host: seed})
	}
	return target
}

// A frame opens with the size of the rest.
const sizeLength = 4

func frameLength(size []byte) int64 { return sizeLength + int64(binary.BigEndian.Uint32(size)) }

// relayed is one connection of a program. A client goes on to the addresses that the
// brokers advertise, so those are rewritten to lead through the relay too.
type relayed struct {
	relay   *relay.Relay
	topic   string
	awaited sync.Map // replies to rewrite, as kmsg.Response by correlation ID
}

func (c *relayed) request(frame []byte) []byte {
	header := kbin.Reader{Src: frame[sizeLength:]}
	key, version, correlation := kmsg.Key(header.Int16()), header.Int16(), header.Int32()
	switch key {
	case kmsg.Metadata, kmsg.FindCoordinator:
		if reply := key.Response(); version <= reply.MaxVersion() {
			reply.SetVersion(version)
			c.awaited.Store(correlation, reply)
		}
	case kmsg.JoinGroup, kmsg.OffsetCommit:
		request := key.Request()
		request.SetVersion(version)
		c.overhear(request, header)
	}
	return frame
}

func (c *relayed) overhear(request kmsg.Request, header kbin.Reader) {
	if header.NullableString(); request.IsFlexible() { // after the client's name
		kmsg.SkipTags(&header)
	}
	if request.GetVersion() > request.MaxVersion() || request.ReadFrom(header.Src) != nil {
		return
	}
	switch request := request.(type) {
	case *kmsg.JoinGroupRequest: // a broker tells nobody the session of a classic group
		c.relay.Note(func(t *feed.Traffic) {
			t.Group, t.Session = request.Group, time.Duration(request.SessionTimeoutMillis)*time.Millisecond
		})
	case *kmsg.OffsetCommitRequest:
		committed := map[int32]int64{}
		for _, topic := range request.Topics {
			if topic.Topic == c.topic || topic.Topic == "" && len(request.Topics) == 1 { // newer versions give only its ID
				for _, p := range topic.Partitions {
					committed[p.Partition] = p.Offset
				}
			}
		}
		c.relay.Commit(feed.Account{Standings: below(committed)})
	}
}

func (c *relayed) reply(frame []byte) []byte {
	header := kbin.Reader{Src: frame[sizeLength:]}
	awaited, _ := c.awaited.LoadAndDelete(header.Int32())
	reply, ok := awaited.(kmsg.Response)
	if !ok {
		return frame
	}
	if reply.IsFlexible() {
		kmsg.SkipTags(&header)
	}
	if reply.ReadFrom(header.Src) != nil {
		return frame
	}
	switch reply := reply.(type) {
	case *kmsg.MetadataResponse:
		for i := range reply.Brokers {
			c.divert(&reply.Brokers[i].Host, &reply.Brokers[i].Port)
		}
	case *kmsg.FindCoordinatorResponse:
		c.divert(&reply.Host, &reply.Port)
		for i := range reply.Coordinators {
			c.divert(&reply.Coordinators[i].Host, &reply.Coordinators[i].Port)
		}
	}
	length := len(frame) - len(header.Src)
	frame = reply.AppendTo(frame[:length:length])
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-sizeLength))
	return frame
}

func (c *relayed) divert(host *string, port *int32) {
	if *host == "" {
		return
	}
	if near, err := c.relay.To(net.JoinHostPort(*host, strconv.Itoa(int(*port)))); err == nil {
		address := netip.MustParseAddrPort(near)
		*host, *port = address.Addr().String(), int32(address.Port())
	}
}
