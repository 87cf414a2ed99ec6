// Package webhook makes an HTTP service a subscriber's handler.
//
// Each event is a POST in CloudEvents' binary mode: the payload is the body, and the
// envelope is in ce- headers. A batch is a JSON array of CloudEvents. A 2xx answer
// means done. Anything else is a failure whose text is one short cause, such as
// "HTTP 503" or "timeout", so that a report can count them.
package webhook

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab/broker/internal/address"
	"github.com/pressurelab/pressurelab/lab/bus"
)

const (
	// defaultTimeout is under the default slo.progress, so that a request which hangs
	// is a failure and does not end the run.
	defaultTimeout = 5 * time.Second

	reachLimit = 4 * time.Second
)

// Options are how a [Service] differs from the defaults.
type Options struct {
	// Timeout bounds a request, to the end of its answer. The default is 5 s.
	Timeout time.Duration

	// Header is sent with every request, in place of any header of the same name.
	Header http.Header
}

// Service posts events to one URL. Its methods may be called at the same time.
type Service struct {
	url     *url.URL
	source  string
	options Options
	client  http.Client
}

// Open returns once it has seen that a service listens at rawURL. It sends no request.
//
// The URL is http:// or https://, and may carry USER:PASSWORD@. Its query may name the
// files tls_ca, tls_cert and tls_key, which are not sent on. All else is sent as written.
//
// Open one for each run. Every run numbers its events from 1, and a service tells them
// from repeats by their source, which no two Services share.
func Open(ctx context.Context, rawURL string, o Options) (*Service, error) {
	u, config, err := parse(rawURL)
	if err != nil {
		return nil, err
	}
	if o.Timeout < 0 {
		return nil, fmt.Errorf("the timeout is %v, and must be positive", o.Timeout)
	}
	o.Timeout = cmp.Or(o.Timeout, defaultTimeout)
	s := &Service{url: u, source: "/pressurelab/" + rand.Text()[:16], options: o}
	s.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	s.client.Transport = &http.Transport{
		TLSClientConfig:     config,
		TLSHandshakeTimeout: o.Timeout,
		DialContext:         (&net.Dialer{Timeout: o.Timeout}).DialContext,
		MaxIdleConnsPerHost: math.MaxInt, // one for each worker, or the run would measure handshakes
	}
	if err := s.reach(ctx, config); err != nil {
		if u.User == nil && strings.Contains(rawURL, "@") {
			// What looks like a host and a port may be a user, and a password up to its / ? or #.
			return nil, fmt.Errorf("%w: if the @ ends a password, %s", causeOf(err), escapeHint)
		}
		return nil, fmt.Errorf("cannot connect to %v: %w", s, err)
	}
	return s, nil
}

func parse(rawURL string) (*url.URL, *tls.Config, error) {
	scheme := address.Scheme(rawURL)
	if scheme != "http" && scheme != "https" {
		return nil, nil, errScheme
	}
	u, err := url.Parse(strings.TrimSpace(rawURL))
	if err != nil || u.Hostname() == "" {
		return nil, nil, errMalformed // the parser's own error quotes the URL
	}
	// A webhook's path and query are often its secret, so errors must not see them.
	files := url.Values{}
	for _, name := range []string{"tls_ca", "tls_cert", "tls_key"} {
		files.Set(name, address.Take(u, name))
	}
	config, err := address.TLS(&url.URL{Scheme: u.Scheme, Host: u.Host, RawQuery: files.Encode()}, scheme == "https")
	return u, config, err
}

// reach finds a wrong address before the run, in which it would only fail every event.
func (s *Service) reach(ctx context.Context, config *tls.Config) error {
	ctx, cancel := context.WithTimeout(ctx, reachLimit)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if config != nil {
		dial = (&tls.Dialer{Config: config}).DialContext
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(s.url.Hostname(), cmp.Or(s.url.Port(), s.url.Scheme)))
	if err == nil {
		conn.Close()
	}
	return err
}

// Handle posts one event. It is a lab.Handler.
func (s *Service) Handle(ctx context.Context, e bus.Event) error {
	// The transport may still be reading a body when the answer has come.
	return s.post(ctx, binaryHeader(s.source, e), bytes.Clone(e.Payload))
}

// HandleBatch posts events in one request, even if there is only one. It is a
// lab.BatchHandler.
func (s *Service) HandleBatch(ctx context.Context, batch []bus.Event) error {
	body, err := batchBody(s.source, batch)
	if err != nil {
		return err
	}
	return s.post(ctx, http.Header{"Content-Type": {"application/cloudevents-batch+json"}}, body)
}

func (s *Service) post(ctx context.Context, header http.Header, body []byte) error {
	limited, cancel := context.WithTimeout(ctx, s.options.Timeout)
	defer cancel()
	status, err := s.exchange(limited, header, body)
	switch {
	case err != nil:
		return cmp.Or(ctx.Err(), causeOf(err))
	case status/100 != 2:
		return fmt.Errorf("HTTP %d", status)
	}
	return nil
}

func (s *Service) exchange(ctx context.Context, header http.Header, body []byte) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url.String(), bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	header.Set("User-Agent", "pressurelab")
	for name, values := range s.options.Header {
		header[http.CanonicalHeaderKey(name)] = values
	}
	request.Header, request.Host = header, cmp.Or(header.Get("Host"), request.Host)
	answer, err := s.client.Do(request)
	if err != nil {
		return 0, err
	}
	defer answer.Body.Close()
	_, err = io.Copy(io.Discard, answer.Body)
	return answer.StatusCode, err
}

// String is the service's scheme and host, without anything that could be a secret.
func (s *Service) String() string { return s.url.Scheme + "://" + s.url.Host }

// Close hangs up. Call it when the run is over.
func (s *Service) Close() { s.client.CloseIdleConnections() }
