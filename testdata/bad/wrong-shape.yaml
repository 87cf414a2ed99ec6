subscribers:
  - worker # error: needs a mapping, not a single value
  - name: other
    faults: {at: 1s, stall: 1s} # error: needs a list, not a mapping
    policy: {hint: sample} # error: write fields such as {use: ...}
phases:
  - {name: baseline, duration: [1s], rate: 100} # error: needs a single value, not a list
