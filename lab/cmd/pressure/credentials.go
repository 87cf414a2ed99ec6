package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// addressFlags take a URL, and hand it to packages that never show its password.
var addressFlags = []string{"--bus", "--store", "--join", "--handler", "--handler-header", "--program"}

// credentials matches an address up to its last @: one whose password may hold
// anything, one with a token, and one without its scheme.
var credentials = regexp.MustCompile(`(\w+://)(?:[^/\s]*:.*|\S*)@|[^\s/\\"=:]+:[^\s/\\]*@`)

func hideCredentials(text string) string { return credentials.ReplaceAllString(text, "$1***@") }

// refuseStrayCredentials stops a password that was given to the wrong flag. As a
// file's name or a setting it would be quoted in an error, or saved in a report.
func refuseStrayCredentials(args []string) error {
	for i, arg := range args {
		if arg == "--" && args[0] == "check" { // the rest is a program's own, and its passwords are hidden
			break
		}
		flag, _, _ := strings.Cut(arg, "=")
		expected := slices.Contains(addressFlags, flag) || i > 0 && slices.Contains(addressFlags, args[i-1])
		if !expected && credentials.MatchString(arg) {
			return fmt.Errorf("%q is an address with credentials, which only %s take", hideCredentials(arg), strings.Join(addressFlags, ", "))
		}
	}
	return nil
}
