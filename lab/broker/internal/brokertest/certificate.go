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

// certificate is one for 127.0.0.1, which a server and a client may both show, in PEM form.
type certificate struct{ authority, cert, key []byte }

// A process reads its trusted roots once, so all its tests share a certificate.
var trusted struct {
	sync.Once
	certificate
}

// tlsFiles are what a server needs for TLS, and the query that its clients need.
type tlsFiles struct {
	certificate
	certFile, keyFile, clientCA, query string
}

// certificates gives a server that asks for a client's certificate one of its own
// that the process does not trust, so that tls_ca is needed too. Any other is trusted
// through SSL_CERT_FILE, as a user's would be.
func (c Config) certificates(t testing.TB) (files tlsFiles) {
	if !c.TLS && !c.ClientCert {
		return files
	}
	trusted.Do(func() { // before a client reads the roots
		trusted.certificate = issue(t)
		require.NoError(t, os.Setenv("SSL_CERT_FILE", writeFile(t, trusted.authority)))
		_, err := x509.SystemCertPool()
		require.NoError(t, err)
	})
	if files.certificate = trusted.certificate; c.ClientCert {
		files.certificate = issue(t)
	} else if runtime.GOOS != "linux" {
		t.Skip("this test needs Linux, where SSL_CERT_FILE chooses the trusted roots")
	}
	files.certFile, files.keyFile = writeFile(t, files.cert), writeFile(t, files.key)
	if c.ClientCert {
		files.clientCA = writeFile(t, files.authority)
		files.query = "?" + url.Values{"tls_ca": {files.clientCA}, "tls_cert": {files.certFile}, "tls_key": {files.keyFile}}.Encode()
	}
	return files
}

// issue makes an authority too, since RabbitMQ asks that of a client's certificate.
func issue(t testing.TB) certificate {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	from, until := time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: "authority " + rand.Text()}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	holder := &x509.Certificate{Subject: pkix.Name{CommonName: "brokertest"}, NotBefore: from, NotAfter: until, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	sign := func(template *x509.Certificate) []byte {
		signed, err := x509.CreateCertificate(rand.Reader, template, authority, private.Public(), private)
		require.NoError(t, err)
		return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	}
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	return certificate{sign(authority), sign(holder), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})}
}
