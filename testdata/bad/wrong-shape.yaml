subscribers:
  - worker # fault: needs a mapping, not a single value
  - name: other
    faults: {at: 1s, stall: 1s} # fault: needs a list, not a mapping
    policy: {hint: sample} # fault: write fields such as {use: ...}
phases:
  - {name: baseline, duration: [1s], rate: 100} # fault: needs a single value, not a list
