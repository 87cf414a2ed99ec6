// Package address shows a broker's URL without its credentials.
//
// Clients quote a URL that they cannot parse in their errors, password and
// all. So a caller parses it here first, and names it only through Redact.
package address

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

var scheme = regexp.MustCompile(`^\s*[A-Za-z][A-Za-z0-9+.-]*://`)

// Redact returns a URL, or a list of them with commas between, without user,
// password, token or query. Of a malformed one it keeps only the scheme,
// because nothing tells which part of the rest is the secret.
func Redact(list string) string {
	urls, err := Parse(list)
	if err != nil {
		u, ok := parse(list)
		if !ok {
			return malformed(list)
		}
		urls = []*url.URL{u}
	}
	shown := make([]string, len(urls))
	for i, u := range urls {
		public := url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}
		shown[i] = strings.TrimPrefix(public.String(), "//")
	}
	return strings.Join(shown, ",")
}

// Parse reads one URL or a list of them. Its error is safe to show.
func Parse(list string) ([]*url.URL, error) {
	var urls []*url.URL
	for entry := range strings.SplitSeq(list, ",") {
		u, ok := parse(entry)
		if !ok {
			return nil, refusal(list)
		}
		urls = append(urls, u)
	}
	return urls, nil
}

// ParseOne is Parse for a client that takes a single URL, whose password may
// therefore hold a comma.
func ParseOne(raw string) (*url.URL, error) {
	if urls, _ := Parse(raw); len(urls) > 1 {
		return nil, fmt.Errorf("%s: give one URL, not a list", Redact(raw))
	}
	u, ok := parse(raw)
	if !ok {
		return nil, refusal(raw)
	}
	return u, nil
}

// Scheme returns the first URL's scheme in lower case, if it has one.
func Scheme(list string) string {
	return strings.ToLower(strings.TrimSuffix(strings.TrimSpace(scheme.FindString(list)), "://"))
}

func parse(entry string) (u *url.URL, ok bool) {
	entry = strings.TrimSpace(entry)
	if Scheme(entry) == "" {
		// This may be the tail of a password that holds a comma.
		if strings.Contains(entry, "@") {
			return nil, false
		}
		entry = "//" + entry
	}
	u, err := url.Parse(entry)
	return u, err == nil && u.Host != "" && !misread(u)
}

// misread tells whether a password may have spilled out of its place: the @ was
// left out, the password held a / ? or #, or a list was taken for one URL.
func misread(u *url.URL) bool {
	colonInName := !strings.HasPrefix(u.Host, "[") && strings.Contains(u.Hostname(), ":")
	return colonInName || strings.Contains(u.Host, ",") ||
		strings.Contains(u.EscapedPath()+u.RawQuery+u.EscapedFragment(), "@")
}

func malformed(list string) string {
	return strings.TrimSpace(scheme.FindString(list)) + "(malformed)"
}

func refusal(list string) error {
	return errors.New(malformed(list) + ": write the address as SCHEME://USER:PASSWORD@HOST:PORT, " +
		"with any of , / ? # % or a space in the password percent-encoded")
}
