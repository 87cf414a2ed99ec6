package brokertest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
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

// certificate returns the files of a certificate for 127.0.0.1. The process
// trusts it through SSL_CERT_FILE, as a user's would.
func certificate(t *testing.T) (certFile, keyFile string) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("this test needs Linux, where SSL_CERT_FILE chooses the trusted roots")
	}
	trusted.once.Do(func() {
		trusted.cert, trusted.key = selfSigned(t)
		require.NoError(t, os.Setenv("SSL_CERT_FILE", writeFile(t, trusted.cert)))
		_, err := x509.SystemCertPool()
		require.NoError(t, err)
	})
	return writeFile(t, trusted.cert), writeFile(t, trusted.key)
}

func selfSigned(t *testing.T) (certPEM, keyPEM []byte) {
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
