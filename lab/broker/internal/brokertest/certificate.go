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
		clientCert, clientKey := selfSigned(t)
		files = tlsFiles{cert: writeFile(t, cert), key: writeFile(t, key), clientCA: writeFile(t, clientCert)}
		files.query = "?" + url.Values{"tls_ca": {files.cert}, "tls_cert": {files.clientCA}, "tls_key": {writeFile(t, clientKey)}}.Encode()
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
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "brokertest"},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().Add(24 * time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}
