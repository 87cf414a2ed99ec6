package redisbus

import (
	"context"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
)

func (d driver) Subscribe(line *adapter.Line, in *adapter.Inbox) (stop func(), err error) {
	ctx, client := line.Context(), d.client(line)
	pubsub := client.Subscribe(ctx, in.Topic)
	disconnect := func() {
		pubsub.Close()
		client.Close()
	}
	if _, err := pubsub.Receive(ctx); err != nil { // the server's confirmation
		disconnect()
		return nil, err
	}

	closing, beginClosing := context.WithCancel(ctx)
	var reading sync.WaitGroup
	reading.Go(func() { read(closing, pubsub, in) })
	return func() {
		beginClosing()
		// The answer comes after all that the server still has for us. Should
		// the ping fail, the reader fails too, at the latest when the line is cut.
		_ = pubsub.Ping(ctx)
		reading.Wait()
		disconnect()
	}, nil
}

// read delivers until a pong, or until the connection fails while closing. It
// does not use PubSub.Channel, which hides disconnects and drops in silence.
func read(closing context.Context, pubsub *redis.PubSub, in *adapter.Inbox) {
	var message []byte
	connected := true
	for {
		reply, err := pubsub.Receive(context.WithoutCancel(closing)) // reconnects if need be
		if err != nil {
			if connected {
				in.Disconnected(err)
			}
			connected = false
			if !adapter.Pause(closing, adapter.RetryPause) {
				return
			}
		}
		switch reply := reply.(type) {
		case *redis.Message:
			message = append(message[:0], reply.Payload...)
			in.Receive(message)
		case *redis.Subscription:
			connected = true
			in.Resumed()
		case *redis.Pong:
			return
		}
	}
}
