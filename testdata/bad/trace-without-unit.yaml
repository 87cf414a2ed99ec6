subscribers:
  - {name: worker}
phases:
  - {name: replay, trace: trace-without-unit.csv} # error: trace-without-unit.csv:3: "1.5" has no unit; name the column time_s
