// Package consumertest holds the example consumers to the trials that they should fail, on
// real servers. Its tests need the tag pressure, and the clients that .ci/install installs.
package consumertest
