classes: [{name: hint}]
tenants: [{name: hint}] # error: one of the classes has that name already
subscribers:
  - {name: w, count: 2} # error: makes a copy called "w-2"
  - {name: w-2}
  - {name: eu}
  - {name: eu/hint}
  - {name: eu} # error: one of the subscribers has that name already
  - {name: "two\nlines"} # error: cannot be printed on one line
phases:
  - {name: w, duration: 10s, rate: 100} # error: one of the subscribers has that name already
expect:
  eu/hint: {dropped: 0} # error: could bind subscriber "eu" or "eu/hint"
