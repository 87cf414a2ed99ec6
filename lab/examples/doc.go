// Package examples holds worked examples of testing one's own bus and handler. They
// are its tests: read them in order, or run them with go test -v.
package examples
