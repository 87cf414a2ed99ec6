package report

import "cmp"

// guide is what a check promises, and the advice for a failure whose cause is not known.
type guide struct{ promise, advice string }

func (c Check) guide() guide {
	_, limit, _ := c.Expectation()
	if limit == "" {
		return guides[c.Name]
	}
	return guide{
		cmp.Or(expectedPromises[limit], "No more events end as "+limit+" than the limit allows."),
		"Give that subscriber more capacity or less work; pressure search finds the value of a setting at which it passes.",
	}
}

var expectedPromises = map[string]string{
	"age_p99":    "Of every hundred events, 99 are handled within the limit, counted from when they were due.",
	"age_max":    "Every event is handled within the limit, counted from when it was due.",
	"staleness":  "No state key waits longer than the limit for an update to be served.",
	"queue_max":  "No more events wait at once than the limit allows.",
	"held_bytes": "No member holds more payload than the limit allows.",
	"duplicates": "No more events are delivered again than the limit allows.",
	"completed":  "At least as many events are completed as the limit asks for.",
}

var guides = map[string]guide{
	"conservation": {
		"Every published event ends in exactly one known outcome.",
		"Have the bus declare what it drops, or, if it is best-effort, tolerate the loss with an expect limit on unaccounted.",
	},
	"durable_safety": {
		"Every command is completed, refused before acceptance, reported as failed, or kept in the store.",
		"Keep each command in a store or a queue from its acceptance until it is done, or refuse it before it is accepted.",
	},
	"work_done": {
		"Every accepted command is done, poison apart, and every subscriber completes something.",
		"Retry what fails, and make room for what is rejected. If some may go undone, expect a limit on that outcome.",
	},
	"keeps_up": {
		"No queue is still growing when the last phase ends, or a baseline or a controlled one.",
		"Add capacity, or shed what may be shed. If the phase is meant to overload it, give the phase role: overload.",
	},
	"final_state": {
		"The last accepted value of every state key is the last to take effect, or is still waiting.",
		"Coalesce state by key instead of dropping it, and retry a failure before the key's next value. " +
			"If the handler ignores an older value, write guarantee: {order: none}; if a last value may be lost, {delivery: at_most_once}.",
	},
	"order": {
		"The events of each key, and of each command class, are handed over in the order of publication.",
		"Send each key down one path: look for a goroutine per message, or a retry that lets later events pass.",
	},
	"no_duplicates": {
		"No event takes effect twice.",
		"Record the event's ID in the same write as its effect, and skip an ID that is already there.",
	},
	"effects_once": {
		"No handler reports the effect of one event twice.",
		"Record the event's ID in the same write as its effect, as durable.Once does, and skip an ID that is already there.",
	},
	"backlog": {
		"All that was published is worked off before the drain runs out.",
		"Add capacity, or shed what may be shed. If a backlog is meant to be left, expect a limit on pending.",
	},
	"integrity": {
		"Every event is delivered exactly as it was published, and only to those that subscribe to it.",
		"Look for a buffer that the bus reuses while a subscriber still holds it, or a topic that matches too much.",
	},
	"offered_load": {
		"Each phase publishes all its planned events, on time.",
		"Find what Publish waits for, and take that off the publisher's path.",
	},
	"healthy_isolation": {
		"A healthy subscriber gets its events promptly, whatever the others do.",
		"Find where its events wait, in the bus or for a worker. If it is meant to fall behind, give it role: slow.",
	},
	"controlled_age": {
		"Once its policies have settled, the slow subscriber handles fresh events.",
		"Shed more or add workers; the commands alone must fit its capacity.",
	},
	"controlled_staleness": {
		"Once the policies have settled, no state key waits too long for its turn.",
		"Serve the key that has waited longest first, have fewer keys, or add workers.",
	},
	"recovery": {
		"After the overload, queue and age come back under their targets in time, and stay there.",
		"Keep the backlog small with policies, or add workers: it drains at capacity minus the arrival rate.",
	},
	"memory_return": {
		"After recovery, memory is back within 10% or 1 MiB of the baseline.",
		"If the queue is empty, take a heap profile and look for a map or slice that grew with the backlog.",
	},
	"stability": {
		"The controller does not leave controlled mode and enter it again while the load stays the same.",
		"Use a controller of kind: adaptive, which stays until the load is below capacity.",
	},
	"progress": {
		"Nothing that has work to do stands still.",
		"Find the stuck party in the goroutine stacks; a handler that publishes into its own full queue is a common cause.",
	},
	"workers": {
		"Every worker process lives to the end of the run.",
		"Read that worker's standard error, and check whether its machine ran out of memory.",
	},
	"exit_in_grace": {
		"A program that is sent SIGTERM exits within its grace.",
		"On SIGTERM take no more messages, finish those in hand, and exit.",
	},
	"acknowledged": {
		"A program acknowledges what it has done.",
		"Acknowledge or commit each message after its work.",
	},
	"line_before_ack": {
		"A program prints an event's line before it acknowledges the event.",
		"Do the work, print the line unbuffered, and only then acknowledge. Or leave out --done, and have it call PRESSURE_DOWNSTREAM.",
	},
	"memory_limit": {
		"The run stays within its memory limit.",
		"Bound the backlog with a policy or a buffer, or raise --max-memory.",
	},
	"interrupted": {promise: "The run goes on to its end."},
}
