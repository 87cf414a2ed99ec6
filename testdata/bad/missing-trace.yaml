subscribers:
  - {name: worker}
phases:
  - {name: replay, trace: no-such-file.csv} # fault: a trace is found relative to the scenario's file
