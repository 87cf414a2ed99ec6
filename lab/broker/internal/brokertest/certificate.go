package brokertest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/url"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A process reads its trusted roots once, so all its tests share a certificate.
var trusted struct {
	once      sync.Once
	cert, key []byte
}

// tlsFiles are what a server needs for TLS, and the query that its clients need.
type tlsFiles struct{ cert, key, clientCA, query string }

// certificates gives a server that asks for a client's certificate one of its own
// that the process does not trust, so that tls_ca is needed too.
func (c Config) certificates(t testing.TB) (files tlsFiles) {
	switch {
	case c.ClientCert:
		trust(t) // before a client reads the roots
		cert, key := selfSigned(t)
		authority, clientCert, clientKey := issued(t)
		files = tlsFiles{cert: writeFile(t, cert), key: writeFile(t, key), clientCA: writeFile(t, authority)}
		files.query = "?" + url.Values{"tls_ca": {files.cert}, "tls_cert": {writeFile(t, clientCert)}, "tls_key": {writeFile(t, clientKey)}}.Encode()
	case c.TLS:
		files.cert, files.key = certificate(t)
	}
	return files
}

// certificate returns the files of a certificate for 127.0.0.1. The process
// trusts it through SSL_CERT_FILE, as a user's would.
func certificate(t testing.TB) (certFile, keyFile string) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("this test needs Linux, where SSL_CERT_FILE chooses the trusted roots")
	}
	trust(t)
	return writeFile(t, trusted.cert), writeFile(t, trusted.key)
}

func trust(t testing.TB) {
	trusted.once.Do(func() {
		trusted.cert, trusted.key = selfSigned(t)
		require.NoError(t, os.Setenv("SSL_CERT_FILE", writeFile(t, trusted.cert)))
		_, err := x509.SystemCertPool()
		require.NoError(t, err)
	})
}

func selfSigned(t testing.TB) (certPEM, keyPEM []byte) {
	own := newHolder(t, "brokertest")
	return own.signedBy(t, own)
}

// issued is a certificate with an authority behind it, as RabbitMQ asks of a client's.
func issued(t testing.TB) (authorityPEM, certPEM, keyPEM []byte) {
	authority := newHolder(t, "brokertest authority")
	authority.template.IsCA, authority.template.BasicConstraintsValid, authority.template.KeyUsage = true, true, x509.KeyUsageCertSign
	authorityPEM, _ = authority.signedBy(t, authority)
	certPEM, keyPEM = newHolder(t, "brokertest").signedBy(t, authority)
	return authorityPEM, certPEM, keyPEM
}

type holder struct {
	private  *ecdsa.PrivateKey
	template *x509.Certificate
}

func newHolder(t testing.TB, name string) holder {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	return holder{private, &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().Add(24 * time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}}
}

func (h holder) signedBy(t testing.TB, issuer holder) (certPEM, keyPEM []byte) {
	cert, err := x509.CreateCertificate(rand.Reader, h.template, issuer.template, h.private.Public(), issuer.private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(h.private)
	require.NoError(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}
