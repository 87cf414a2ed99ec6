package mailer

import (
	"context"
	"testing"
	"time"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/labtest"
)

func TestTheMailerKeepsUpWithACampaign(t *testing.T) {
	s := labtest.Load(t, "mailer.yaml", "mailer.members=7")

	labtest.RunVirtual(t, s, lab.WithHandler("mailer", func(ctx context.Context, e lab.Event) error {
		time.Sleep(40 * time.Millisecond) // your code
		lab.Effect(ctx)                   // the email is out: twice for one event fails the test
		return nil
	}))
}
