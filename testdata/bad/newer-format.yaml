format: 2 # error: upgrade pressurelab
something_new: true
subscribers:
  - {name: worker}
phases:
  - {name: baseline, duration: 10s, rate: 100}
