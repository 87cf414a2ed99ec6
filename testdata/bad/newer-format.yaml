format: 2 # fault: upgrade pressurelab
something_new: true
subscribers:
  - {name: worker}
phases:
  - {name: baseline, duration: 10s, rate: 100}
