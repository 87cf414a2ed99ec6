// Package peers measures parts of the lab beside the libraries that one would
// otherwise use, and puts github.com/cskr/pubsub on trial as a worked example of
// testing somebody else's bus.
//
// It is a module of its own so that users of the lab do not depend on those
// libraries, and it has only tests. In every benchmark the sides take the same input
// and are named by "with=", so that benchstat can set them side by side:
//
//	sh compare.sh
package peers
