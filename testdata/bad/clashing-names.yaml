classes: [{name: hint}]
tenants: [{name: hint}] # fault: one of the classes has that name already
subscribers:
  - {name: w, count: 2} # fault: makes a copy called "w-2"
  - {name: w-2}
  - {name: eu}
  - {name: eu/hint}
  - {name: eu} # fault: one of the subscribers has that name already
  - {name: "two\nlines"} # fault: cannot be printed on one line
phases:
  - {name: w, duration: 10s, rate: 100} # fault: one of the subscribers has that name already
expect:
  eu/hint: {dropped: 0} # fault: could bind subscriber "eu" or "eu/hint"
