package address_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pressurelab/pressurelab/lab/broker/internal/address"
)

func TestRedactKeepsTheAddressAndNothingElse(t *testing.T) {
	for raw, want := range map[string]string{
		"nats://127.0.0.1:4222":                  "nats://127.0.0.1:4222",
		"nats://ann:secret@a:4222":               "nats://a:4222",
		"nats://token@a":                         "nats://a",
		"nats://ann:se@cret@a":                   "nats://a",
		"nats://ann:secret@a, tls://token@b:1":   "nats://a,tls://b:1",
		"nats://a:4222,b:4222":                   "nats://a:4222,b:4222",
		"rediss://:secret@[::1]:6379/2":          "rediss://[::1]:6379/2",
		"redis://a?password=secret":              "redis://a",
		"nats":                                   "nats",
		"redis://ann:secret:6379":                "redis://(malformed)",
		"redis://ann:secret":                     "redis://(malformed)",
		"redis://ann:12/34@a":                    "redis://(malformed)",
		"redis://ann:12?34@a":                    "redis://(malformed)",
		"redis://ann:12#34@a":                    "redis://(malformed)",
		"nats://ann:12,34@a":                     "nats://a",
		"mqtt://ann:100%@a":                      "mqtt://(malformed)",
		"mqtt:/ann:secret@a":                     "(malformed)",
		"ann:secret@a":                           "(malformed)",
		"nats://ann:secret@a,nats://b:4222:4222": "nats://(malformed)",
		"":                                       "(malformed)",
	} {
		assert.Equal(t, want, address.Redact(raw), "from %q", raw)
	}
}

func TestNoPasswordSurvivesWhateverPunctuationItHolds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		middle := rapid.StringMatching(`[,/?#%@: \[\]a1]{0,6}`).Draw(t, "middle")
		raw := "nats://ann:777" + middle + "777@host:4222"
		assert.NotContains(t, address.Redact(raw), "777")
		if _, err := address.Parse(raw); err != nil {
			assert.NotContains(t, err.Error(), "777")
		}
	})
}

func TestParseOneRefusesAList(t *testing.T) {
	_, err := address.ParseOne("redis://:secret@a,redis://b")
	require.EqualError(t, err, "redis://a,redis://b: give one URL, not a list")
}

func TestACommaInAPasswordIsRefusedOnlyWhereItCouldSplitAList(t *testing.T) {
	u, err := address.ParseOne("redis://ann:se,cret@a")
	require.NoError(t, err)
	assert.Equal(t, "ann:se,cret", u.User.String())

	_, err = address.Parse("nats://ann:se,cret@a")
	assert.ErrorContains(t, err, "percent-encoded")
}
