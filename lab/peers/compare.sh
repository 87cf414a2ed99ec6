#!/bin/sh
# Prints each ratio through benchstat. "go test -count 10" runs one side ten times and
# then the other, so a change in the machine's mood would pass for a difference. This
# runs every side once in each round, and reverses their order for the next.
#
#   sh lab/peers/compare.sh [overhead] [driver] [scale] [mailbox] [bus] [forwarder] [durable] [experiments]
#
# With no names it runs them all. ROUNDS and BENCHTIME change the defaults.
set -eu
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM

# compare DIRECTORY PATTERN COLUMN [FILTER]: the first column is the base.
# Where there is nothing to compare, goarch gives a single column.
compare() {
	go test -C "$1" -c -o "$work/bench"
	: >"$work/results"
	bench "$2" 1x
	sides=$(sed -En '/^Benchmark/ { s/(-[0-9]+)?[[:space:]].*//; s#/#$/^#g; s/.*/^&$/p; }' "$work/results")
	: >"$work/results"
	for _ in $(seq "${ROUNDS:-10}"); do
		reversed=
		for side in $sides; do
			bench "$side" "${BENCHTIME:-300ms}"
			reversed="$side $reversed"
		done
		sides=$reversed
	done
	show "$3" "${4:-*}"
}

bench() {
	"$work/bench" -test.run '^$' -test.bench "$1" -test.benchtime "$2" >>"$work/results" ||
		{ cat "$work/results" >&2 && exit 1; }
}

show() {
	go tool benchstat -col "$1" -filter="$2" "$work/results"
	echo
}

[ $# -gt 0 ] || set -- overhead driver scale mailbox bus forwarder durable experiments
for name; do
	case $name in
	overhead) compare lab/study 'Overhead|EmptyHandler' /mode ;;
	driver)
		compare . 'Driver|Sim' /with '.name:Driver'
		show goarch .name:PacedDriver
		show goarch .name:Sim
		;;
	scale) compare . Scale /times ;;
	mailbox)
		compare lab/peers 'PassThrough|Coalesce' /with .name:PassThrough
		show /with .name:Coalesce
		;;
	bus)
		compare lab/peers FanOut '/with@(channels lab)' .unit:deliveries/s
		show '/with@(cskr lab)' .unit:deliveries/s
		;;
	forwarder)
		compare lab/peers Send '/with@(diode forwarder)'
		show '/with@(polled-diode forwarder)' '*'
		;;
	durable) compare lab/durable Admission/callers=64 goarch .unit:ratio ;;
	experiments) compare lab/experiments . goarch ;;
	*) echo "compare.sh: there is no comparison called $name" >&2 && exit 2 ;;
	esac
done
