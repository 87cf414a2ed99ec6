package webhook

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
)

const escapeHint = "any of / ? # % or a space in the password must be percent-encoded"

var (
	errScheme    = errors.New("a service's URL starts with http:// or https://")
	errMalformed = errors.New("write a service's URL as http://USER:PASSWORD@HOST:PORT/PATH: " + escapeHint)
)

// causeOf names the sort of a failed request. The client's own errors quote the URL,
// with its secrets, and port numbers that differ each time.
func causeOf(err error) error {
	netErr, _ := errors.AsType[net.Error](err)
	op, _ := errors.AsType[*net.OpError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case netErr != nil && netErr.Timeout():
		return errors.New("timeout")
	case untrusted || op != nil && op.Op == "remote error":
		return errors.New("TLS handshake failed")
	case op != nil && op.Op == "dial":
		return errors.New("cannot connect")
	case op != nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("connection closed")
	}
	return errors.New("no valid answer")
}
