# Does every layer work? No timing is judged, so this passes on a
# busy machine too. Add --set report=full to see the figures behind its one line.
name: smoke
description: A thousand events to one subscriber in a second, each accounted for.
report: brief
subscribers:
  - {name: subscriber}
phases:
  - {name: baseline, duration: 1s, rate: 1000}
