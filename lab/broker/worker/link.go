package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pressurelab/pressurelab/lab/broker/internal/address"
	"github.com/pressurelab/pressurelab/lab/broker/internal/natsconn"
)

// A question or an answer is JSON of any size. It crosses in pieces, each asked for
// or acknowledged before the next, so that no payload limit is met and nothing piles
// up in the server.
const (
	magic    = "PLW1" // starts every piece; the digit is the protocol's version
	maxPiece = 256 << 10
	maxBody  = 1 << 30
)

type kind byte

const (
	more    kind = '+' // a piece, with others to follow
	last    kind = '.'
	next    kind = '?' // asks for another piece
	refusal kind = '!' // the answer is an error, in words
)

var errTooLarge = errors.New("the message is past the limit of 1 GiB")

func frame(k kind, data []byte) []byte { return append(append([]byte(magic), byte(k)), data...) }

func unframe(message []byte) (k kind, data []byte, ours bool) {
	rest, ours := bytes.CutPrefix(message, []byte(magic))
	if !ours || len(rest) == 0 {
		return 0, nil, false
	}
	k = kind(rest[0])
	return k, rest[1:], k == more || k == last || k == next || k == refusal
}

// link is a connection for coordination. Events never share it, so a stalled
// subscriber cannot make its worker look dead.
type link struct{ natsconn.Conn }

func dial(url string) (link, error) {
	conn, err := natsconn.Dial(url, nil, nats.Name("pressurelab coordination"), nats.CustomInboxPrefix(root+".inbox"), nats.FlusherTimeout(answerLimit))
	if err != nil {
		return link{}, fmt.Errorf("cannot connect to NATS at %s: %w", address.Redact(url), err)
	}
	return link{conn}, nil
}

// cut frames the first piece of a body. A quarter of the payload limit leaves room
// for several at once where a scenario has made the server's buffers small.
func (l link) cut(body []byte) (piece, rest []byte) {
	if size := int(max(1, min(maxPiece, l.MaxPayload()/4))); len(body) > size {
		return frame(more, body[:size]), body[size:]
	}
	return frame(last, body), nil
}

// A verb is something that a run asks of a worker, with the types of the question
// and the answer. Each has a subject of its own, and takes one question at a time.
type verb[Q, A any] string

// ask gives each piece the limit, since a worker that is sending a long answer is not silent.
func (v verb[Q, A]) ask(ctx context.Context, l link, whom string, limit time.Duration, question Q) (answer A, err error) {
	body, err := json.Marshal(question)
	if err == nil {
		body, err = l.exchange(ctx, whom+"."+string(v), limit, body)
	}
	if err == nil {
		err = json.Unmarshal(body, &answer)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return answer, err
}

func (l link) exchange(ctx context.Context, subject string, limit time.Duration, question []byte) (answer []byte, err error) {
	inbox, err := l.SubscribeSync(l.NewInbox())
	if err != nil {
		return nil, err
	}
	defer inbox.Unsubscribe()
	for ctx.Err() == nil {
		piece := frame(next, nil)
		if question != nil {
			piece, question = l.cut(question)
		}
		if err := l.PublishRequest(subject, inbox.Subject, piece); err != nil {
			return nil, err
		}
		waiting, cancel := context.WithTimeout(ctx, limit)
		k, data, err := receive(waiting, inbox)
		cancel()
		switch {
		case err != nil:
			return nil, err
		case k == refusal:
			return nil, errors.New(string(data))
		case len(answer)+len(data) > maxBody:
			return nil, errTooLarge
		}
		if answer = append(answer, data...); k == last {
			return answer, nil
		}
	}
	return nil, ctx.Err()
}

// receive passes over whatever is not a piece.
func receive(ctx context.Context, inbox *nats.Subscription) (kind, []byte, error) {
	for {
		m, err := inbox.NextMsgWithContext(ctx)
		if err != nil {
			return 0, nil, err
		}
		if k, data, ours := unframe(m.Data); ours {
			return k, data, nil
		}
	}
}

// answer serves the verb, on a goroutine of the connection's, until the
// subscription ends.
func (v verb[Q, A]) answer(l link, as string, respond func(Q) (A, error)) (*nats.Subscription, error) {
	c := conversation{link: l, respond: func(body []byte) ([]byte, error) {
		var question Q
		if err := json.Unmarshal(body, &question); err != nil {
			return nil, err
		}
		answer, err := respond(question)
		if err != nil {
			return nil, err
		}
		return json.Marshal(answer)
	}}
	return l.Subscribe(as+"."+string(v), func(m *nats.Msg) {
		if k, data, ours := unframe(m.Data); ours && isInbox(m.Reply) {
			_ = m.Respond(c.hear(m.Reply, k, data)) // the asker has a time limit
		}
	})
}

// conversation is the answering side of one verb.
type conversation struct {
	link             link
	respond          func([]byte) ([]byte, error)
	asker            string
	question, answer []byte
}

func (c *conversation) hear(asker string, k kind, data []byte) (piece []byte) {
	if asker != c.asker {
		c.asker, c.question, c.answer = asker, nil, nil
	}
	var err error
	switch {
	case len(c.question)+len(data) > maxBody:
		err = errTooLarge
	case k == more:
		c.question = append(c.question, data...)
		return frame(next, nil)
	case k == last:
		c.answer, err = c.respond(append(c.question, data...))
	case k != next || c.answer == nil:
		err = errors.New("nothing was asked")
	}
	if c.question = nil; err != nil {
		return frame(refusal, fmt.Appendf(nil, "%.*s", int(min(2000, c.link.MaxPayload()/8)), err))
	}
	piece, c.answer = c.link.cut(c.answer)
	return piece
}
