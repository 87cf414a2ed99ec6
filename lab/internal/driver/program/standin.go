package program

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/driver/interrupt"
	"github.com/pressurelab/pressurelab/lab/internal/driver/live"
	"github.com/pressurelab/pressurelab/lab/internal/model/receipts"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

// maxCall bounds what is searched of a request's body.
const maxCall = 16 << 20

// serveStandIn gives a process a downstream service of its own, so that each call has a known caller.
func (r *Run) serveStandIn(p *instance) (url string, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	server := &http.Server{ErrorLog: log.New(io.Discard, "", 0), Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		status := r.answer(p, request)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		io.WriteString(w, "{}")
	})}
	r.running.Go(func() { _ = server.Serve(listener) })
	return "http://" + listener.Addr().String(), func() { server.Close() }, nil
}

func (r *Run) answer(p *instance, request *http.Request) (status int) {
	var text bytes.Buffer
	fmt.Fprintln(&text, request.RequestURI, request.Header)
	_, err := text.ReadFrom(io.LimitReader(request.Body, maxCall))
	// The server notices that a caller has gone only once the body has been read to its end.
	if _, rest := io.Copy(io.Discard, request.Body); err != nil || rest != nil {
		return http.StatusBadRequest
	}
	refs, route := r.ids.in(text.Bytes()), routeOf(request)

	var (
		events          []schedule.Message
		counts, probing bool
	)
	r.locked(func() {
		counts, probing = route == r.record.Receipt, r.record.Receipt == ""
		if probing && len(refs) == 0 {
			r.probes.strayCall = route
		}
		for _, ref := range refs {
			if m, ok := r.published(ref); ok {
				events = append(events, m)
			}
		}
	})
	switch {
	case counts && len(events) > 0:
		return r.handle(p, request, events)
	case counts && r.Measure && !interrupt.Sleep(request.Context(), r.declared.Service):
	case counts, probing:
		r.locked(func() {
			for _, ref := range refs {
				r.answerProbe(p, ref, route)
			}
		})
	}
	return http.StatusOK
}

// handle makes a call a handling in the books. It takes effect only if the caller is still there at its end.
func (r *Run) handle(p *instance, request *http.Request, events []schedule.Message) (status int) {
	note := func(change func(*event)) {
		for _, m := range events {
			if e := r.events.open[m.Ref()]; e != nil {
				change(e)
			}
		}
	}
	var held, first bool
	r.locked(func() {
		note(func(e *event) { first, e.member, e.failure = first || e.member == "", p.member.name, "" })
		if held = p.holdsCall && p.heldCall == nil && slices.ContainsFunc(events, r.isOpen); held {
			p.heldCall = events
		} else if first {
			r.firstCalls++
		}
	})
	if held {
		<-request.Context().Done()
		r.locked(func() { p.heldCall = nil })
		return http.StatusServiceUnavailable
	}

	err := r.books.Handle(request.Context(), p.member.index, events)
	r.mu.Lock()
	defer r.mu.Unlock()
	if first {
		r.firstCalls--
	}
	switch {
	case err == nil:
		for _, m := range events {
			r.receipt(p, m.Ref())
		}
		return http.StatusOK
	case errors.Is(err, live.ErrStopped): // the program is let finish, though it no longer counts
		note(func(e *event) { e.late = true })
		return http.StatusOK
	}
	failure, failed := errors.AsType[*receipts.Failure](err)
	if !failed {
		return http.StatusServiceUnavailable // to nobody
	}
	r.record.FailedCalls++
	note(func(e *event) { e.failure, e.poison = failure.Cause, slices.Contains(failure.Poison, e.Ref()) })
	if len(failure.Poison) > 0 {
		return http.StatusInternalServerError
	}
	return http.StatusServiceUnavailable
}

func (r *Run) isOpen(m schedule.Message) bool { return r.events.open[m.Ref()] != nil }

var version = regexp.MustCompile(`^v\d+$`)

// routeOf is a call's method and path, without the parts that differ from event to event.
func routeOf(request *http.Request) string {
	segments := strings.Split(request.URL.Path, "/")
	for i, segment := range segments {
		if strings.ContainsAny(segment, "0123456789") && !version.MatchString(segment) {
			segments[i] = "*"
		}
	}
	return request.Method + " " + strings.Join(segments, "/")
}
