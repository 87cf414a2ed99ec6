package live

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// OpenLimit and CloseLimit bound the opening and closing of a bus or a store.
	OpenLimit  = 30 * time.Second
	CloseLimit = 10 * time.Second

	// grace is how long a user's code has to return once its context has ended.
	grace = time.Second
)

var (
	errExited    = errors.New("it ended its goroutine, as t.Fatal does")
	errAbandoned = errors.New("the run was interrupted, and did not wait for it")
	errLate      = errors.New("it did not return")
)

// Guard calls a user's code, which may panic, exit or never return, and makes each of
// those an error. Such code cannot be killed, so a call that is late is left behind.
func Guard[T any](limit time.Duration, call func() (T, error)) (T, error) {
	return guard(context.Background(), limit, call)
}

// guard also leaves the call behind when patience ends.
func guard[T any](patience context.Context, limit time.Duration, call func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		r := result{err: errExited}
		defer func() { done <- r }()
		defer recoverAs(&r.err)
		r.value, r.err = call()
	}()
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case r := <-done:
		return r.value, r.err
	case <-timer.C:
		return *new(T), fmt.Errorf("%w within %v", errLate, limit)
	case <-patience.Done():
		return *new(T), errAbandoned
	}
}

// GuardCall is Guard for code that returns only an error.
func GuardCall(limit time.Duration, call func() error) error {
	return guardCall(context.Background(), limit, call)
}

func guardCall(patience context.Context, limit time.Duration, call func() error) error {
	_, err := guard(patience, limit, func() (struct{}, error) { return struct{}{}, call() })
	return err
}

// recoverAs turns a panic into an error. It must itself be deferred.
func recoverAs(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v", cause)
	}
}

// outwait gives up on goroutines that are stuck in a user's code.
func (l *Local) outwait(groups ...*sync.WaitGroup) {
	_ = guardCall(l.patience, grace, func() error { // the report names whoever is stuck
		for _, group := range groups {
			group.Wait()
		}
		return nil
	})
}
