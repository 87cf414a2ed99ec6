package redisbus

import (
	"context"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/redisurl"
)

func (d driver) Subscribe(transport *adapter.Transport, in *adapter.Inbox) (stop func(), err error) {
	ctx, client := transport.Context(), redisurl.Client(d.options, transport)
	pubsub := client.Subscribe(ctx, in.Topic)
	disconnect := func() {
		pubsub.Close()
		client.Close()
	}
	if _, err := pubsub.Receive(ctx); err != nil { // the server's confirmation
		disconnect()
		return nil, err
	}

	leaving, leave := context.WithCancel(ctx)
	var reading sync.WaitGroup
	reading.Go(func() { read(leaving, pubsub, in) })
	return func() {
		leave()
		// The answer comes after all that the server still has for us. Should
		// the request fail, the reader fails too, at the latest when the transport is cut.
		_ = pubsub.Unsubscribe(ctx, in.Topic)
		reading.Wait()
		disconnect()
	}, nil
}

// read delivers until the subscriber has left, or the connection fails while it is
// leaving. It does not use PubSub.Channel, which hides disconnects and drops in silence.
func read(leaving context.Context, pubsub *redis.PubSub, in *adapter.Inbox) {
	var message []byte
	for {
		reply, err := pubsub.Receive(context.WithoutCancel(leaving)) // reconnects if need be
		if err != nil {
			if !redisurl.IsReply(err) {
				in.Lost(err)
			}
			if !adapter.Pause(leaving, adapter.RetryPause) {
				return
			}
		}
		switch reply := reply.(type) {
		case *redis.Message:
			message = append(message[:0], reply.Payload...)
			in.Receive(message)
		case *redis.Subscription:
			if reply.Count == 0 {
				return
			}
			in.Resumed()
		}
	}
}
