package mailbox

import (
	"fmt"
	"log/slog"
	"runtime/debug"
)

// No function of the user's may end the process by a panic. If one could, a bad
// command in the store would end every restart too.

// catch, when deferred, turns a panic into an error.
func catch(who string, err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%s panicked: %v\n%s", who, cause, debug.Stack())
	}
}

// logPanic, when deferred, logs a panic that there is nobody to tell of.
func logPanic(who string) {
	if cause := recover(); cause != nil {
		slog.Error("mailbox: "+who+" panicked", "cause", cause, "stack", string(debug.Stack()))
	}
}
