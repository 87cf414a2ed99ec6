package kafkabus

import (
	"bufio"
	"encoding/binary"
	"io"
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
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Route goes direct over TLS, where the lab can neither read nor rewrite.
func (f *topicFeed) Route(link scenario.Link, stalled func() time.Duration) (feed.Route, error) {
	target := relay.Target{Secure: f.tls != nil, Protocol: func(r *relay.Relay) (requests, replies relay.Copier) {
		c := &relayed{relay: r, topic: f.layout.Topic}
		return c.requests, c.replies
	}}
	for _, seed := range f.seeds {
		target.URLs = append(target.URLs, &url.URL{Host: seed})
	}
	return relay.Open(target, link, stalled)
}

// relayed is one connection of a program. A client goes on to the addresses that the
// brokers advertise, so those are rewritten to lead through the relay too.
type relayed struct {
	relay   *relay.Relay
	topic   string
	awaited sync.Map // replies to rewrite, as kmsg.Response by correlation ID
}

// maxRead bounds a frame that is read into memory. Any larger passes as it is.
const maxRead = 16 << 20

// frames copies frames. Those for which want, given their first bytes, returns a
// function go through it whole.
func frames(to io.Writer, from io.Reader, want func(head []byte) func(frame []byte) []byte) {
	const sizeLength, headLength = 4, 8
	in := bufio.NewReaderSize(from, 64<<10)
	for {
		prefix, err := in.Peek(sizeLength)
		if err != nil {
			return
		}
		size := int64(binary.BigEndian.Uint32(prefix))
		var edit func([]byte) []byte
		if size >= headLength && size <= maxRead {
			head, err := in.Peek(sizeLength + headLength)
			if err != nil {
				return
			}
			edit = want(head[sizeLength:])
		}
		if edit == nil {
			_, err = io.CopyN(to, in, sizeLength+size)
		} else {
			frame := make([]byte, sizeLength+size)
			if _, err = io.ReadFull(in, frame); err == nil {
				frame = edit(frame[sizeLength:])
				_, err = to.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...))
			}
		}
		if err != nil {
			return
		}
	}
}

func (c *relayed) requests(to io.Writer, from io.Reader) {
	frames(to, from, func(head []byte) func([]byte) []byte {
		header := kbin.Reader{Src: head}
		key, version, correlation := kmsg.Key(header.Int16()), header.Int16(), header.Int32()
		switch key {
		case kmsg.Metadata, kmsg.FindCoordinator:
			if reply := key.Response(); version <= reply.MaxVersion() {
				reply.SetVersion(version)
				c.awaited.Store(correlation, reply)
			}
		case kmsg.JoinGroup, kmsg.OffsetCommit:
			return func(frame []byte) []byte {
				request := key.Request()
				request.SetVersion(version)
				c.overhear(request, frame[len(head):])
				return frame
			}
		}
		return nil
	})
}

func (c *relayed) overhear(request kmsg.Request, rest []byte) {
	header := kbin.Reader{Src: rest}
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

func (c *relayed) replies(to io.Writer, from io.Reader) {
	frames(to, from, func(head []byte) func([]byte) []byte {
		reply, awaited := c.awaited.LoadAndDelete(int32(binary.BigEndian.Uint32(head)))
		if !awaited {
			return nil
		}
		return func(frame []byte) []byte { return c.rewrite(reply.(kmsg.Response), frame) }
	})
}

func (c *relayed) rewrite(reply kmsg.Response, frame []byte) []byte {
	header := kbin.Reader{Src: frame}
	if header.Int32(); reply.IsFlexible() {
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
	return reply.AppendTo(frame[:length:length])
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
