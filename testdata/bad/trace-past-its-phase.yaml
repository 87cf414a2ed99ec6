subscribers:
  - {name: worker}
phases:
  - {name: replay, duration: 1s, recorded: [{at: 2s}]} # error: does not reach past the last recorded arrival, at 2s
