//go:build pressure && unix

package consumertest

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/program"
	"github.com/pressurelab/pressurelab/lab/report"
)

// pika is a consumer, given how it declares its queue and how it acknowledges.
const pika = `
import os, pika
queue = os.environ["PRESSURE_TOPIC"]
channel = pika.BlockingConnection(pika.URLParameters(os.environ["PRESSURE_URL"])).channel()
%s
for method, _, body in channel.consume(queue):
    print("done", body)
    %s
`

// firstExits stands for what a server may do to a member whose quorum queue another is still declaring.
const firstExits = `channel.queue_declare(queue, durable=True)
try:
    os.mkdir(%q)
    raise SystemExit("INTERNAL_ERROR")
except FileExistsError:
    pass`

func TestOnRabbitMQ(t *testing.T) {
	t.Parallel()
	const ack = "channel.basic_ack(method.delivery_tag)"
	interpreter, bus := python("")(t)[0], brokertest.RabbitMQ(t, brokertest.Config{})
	for name, c := range map[string]struct {
		declare, acknowledge string
		unmet                []string
	}{
		"a program may declare its queue with its own arguments": {`channel.queue_declare(queue, durable=True, arguments={"x-queue-type": "quorum"})`, ack, nil},
		"one that loses the race to declare it is started again": {fmt.Sprintf(firstExits, filepath.Join(t.TempDir(), "exited")), ack, nil},
		"the lab declares it for a program that does not":        {"", ack, nil},
		"a program that never acknowledges fails":                {"", "pass", []string{"acknowledged"}},
	} {
		t.Run(name, func(t *testing.T) {
			option, err := program.Program{Bus: bus, Done: "^done", Command: []string{interpreter, "-c", fmt.Sprintf(pika, c.declare, c.acknowledge)}}.As("billing")
			require.NoError(t, err)
			r, err := lab.Run(t.Context(), labtest.Parse(t, `
report: brief
subscribers: [{name: billing, members: 2}]
classes: [{name: order, kind: command}]
phases: [{name: load, role: overload, duration: 1s, rate: 20}]`), option)
			require.NoError(t, err)
			var unmet []string
			for _, check := range r.Unmet() {
				unmet = append(unmet, check.Name)
			}
			assert.Equal(t, c.unmet, unmet)
			assert.EqualValues(t, 20, r.Conservation[0].Completed)
			for _, p := range r.Programs[0].Processes {
				assert.LessOrEqual(t, p.Started, report.Millis(0), "every member is there when the run begins")
			}
		})
	}
}
