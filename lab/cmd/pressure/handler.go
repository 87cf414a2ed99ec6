package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/broker/webhook"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// handlerFlags put HTTP services in the place of subscribers' service times. Their
// values may hold secrets, so no error quotes one.
type handlerFlags struct {
	Handler        []string       `sep:"none" placeholder:"NAME=URL" help:"POST each of that subscriber's events to an HTTP service; 2xx is done. May be repeated."`
	HandlerHeader  []string       `sep:"none" placeholder:"'NAME: VALUE'" help:"Send this header with each POST. May be repeated."`
	HandlerTimeout *time.Duration `placeholder:"DURATION" help:"A POST that takes longer has failed (default: 5s)."`
}

// handlers are the services of a rig.
type handlers struct {
	routes  []route
	options webhook.Options
}

type route struct{ subscriber, url string }

// parse checks the flags, for a rig on the real clock in one process or for another.
func (f handlerFlags) parse(inProcess bool) (h handlers, err error) {
	switch {
	case len(f.Handler) == 0 && (len(f.HandlerHeader) > 0 || f.HandlerTimeout != nil):
		return h, errors.New("--handler-header and --handler-timeout need --handler NAME=URL")
	case len(f.Handler) > 0 && !inProcess:
		return h, errors.New("--handler calls a real service from this process: leave out --clock sim and workers")
	case f.HandlerTimeout != nil && *f.HandlerTimeout <= 0:
		return h, errors.New("--handler-timeout must be positive, such as 2s")
	case f.HandlerTimeout != nil:
		h.options.Timeout = *f.HandlerTimeout
	}
	for _, flag := range f.Handler {
		name, url, found := strings.Cut(flag, "=")
		name = strings.TrimSpace(name)
		if !found || name == "" || strings.Contains(name, "://") || credentials.MatchString(name) {
			return h, errors.New("--handler takes a subscriber's name and a URL, as in --handler billing=http://localhost:8080/events")
		}
		if slices.ContainsFunc(h.routes, func(r route) bool { return r.subscriber == name }) {
			return h, fmt.Errorf("--handler names %q twice", name)
		}
		h.routes = append(h.routes, route{name, url})
	}
	h.options.Header = http.Header{}
	for _, flag := range f.HandlerHeader {
		name, value, found := strings.Cut(flag, ":")
		if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return h, errors.New("--handler-header takes a name and a value on one line, as in --handler-header 'Authorization: Bearer TOKEN'")
		}
		h.options.Header.Add(name, strings.TrimSpace(value))
	}
	return h, nil
}

// run is [lab.Run] with the services, which are opened afresh for it.
func (h handlers) run(ctx context.Context, s lab.Scenario, options ...lab.Option) (*lab.Report, error) {
	var notes []string
	for _, r := range h.routes {
		service, err := webhook.Open(ctx, r.url, h.options)
		if err != nil {
			return nil, fmt.Errorf("--handler %s: %w", r.subscriber, err)
		}
		defer service.Close()
		option := lab.WithHandler(r.subscriber, service.Handle)
		if slices.ContainsFunc(s.Members(), r.takesBatches) {
			option = lab.WithBatchHandler(r.subscriber, service.HandleBatch)
		}
		options, notes = append(options, option), append(notes, fmt.Sprintf("the handler of %s was the service at %v", r.subscriber, service))
	}
	result, err := lab.Run(ctx, s, options...)
	if err == nil {
		result.Notes = append(result.Notes, notes...)
	}
	return result, err
}

func (r route) takesBatches(m scenario.Copy) bool {
	return (m.Name == r.subscriber || m.Group == r.subscriber) && m.Batch != nil && m.Batch.Size > 1
}
