package address

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
)

// TLS takes the options tls_ca, tls_cert and tls_key out of u's query, and reads
// the PEM files that they name. The key may be in the certificate's file.
//
// secure says whether u's scheme is one for TLS. If it is not, the result is nil and
// the options are an error: a user who gives a certificate expects encryption.
func TLS(u *url.URL, secure bool) (*tls.Config, error) {
	ca, cert, key := Take(u, "tls_ca"), Take(u, "tls_cert"), Take(u, "tls_key")
	config, err := loadTLS(ca, cert, key)
	for name := range u.Query() {
		if strings.HasPrefix(name, "tls_") {
			err = fmt.Errorf("there is no option %q: there are tls_ca, tls_cert and tls_key", name)
		}
	}
	if !secure && ca+cert+key != "" {
		err = fmt.Errorf("tls_ca, tls_cert and tls_key need an address for TLS, and %s:// is not one", u.Scheme)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", Redact(u.String()), err)
	case !secure:
		return nil, nil
	}
	config.ServerName = u.Hostname()
	return config, nil
}

// Take removes an option from u's query, and returns its value. The rest of the query
// stays as it was written.
func Take(u *url.URL, name string) string {
	value := u.Query().Get(name)
	u.RawQuery = strings.Join(slices.DeleteFunc(strings.Split(u.RawQuery, "&"), func(pair string) bool {
		option, _ := url.ParseQuery(pair)
		return option.Has(name)
	}), "&")
	return value
}

func loadTLS(ca, cert, key string) (*tls.Config, error) {
	config := new(tls.Config)
	if ca != "" {
		roots, err := os.ReadFile(ca)
		if err != nil {
			return nil, fmt.Errorf("tls_ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(roots) {
			return nil, fmt.Errorf("tls_ca: %s holds no certificate in PEM form", ca)
		}
	}
	switch {
	case cert == "" && key == "":
		return config, nil
	case cert == "":
		return nil, errors.New("tls_key needs tls_cert")
	case key == "":
		key = cert
	}
	pair, err := tls.LoadX509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("tls_cert and tls_key: %w", err)
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}
