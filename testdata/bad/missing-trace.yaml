subscribers:
  - {name: worker}
phases:
  - {name: replay, trace: no-such-file.csv} # error: a trace is found relative to the scenario's file
