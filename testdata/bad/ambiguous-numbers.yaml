payload: 1,5kB # fault: could mark thousands or decimals
classes:
  - {name: price, kind: state, keys: 2.000} # fault: is not a whole number
subscribers:
  - {name: worker, fail: 5} # fault: write a share such as 0.05 or 5%
phases:
  - name: a
    duration: 1s
    rate: 5,000 # fault: could mark thousands or decimals
  - {name: b, duration: 1s, rate: 5,000} # fault: a comma ends a value here
expect:
  worker: {dropped: 1.0} # fault: is not a count or a share
