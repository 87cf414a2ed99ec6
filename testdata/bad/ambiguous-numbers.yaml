payload: 1,5kB # error: could mark thousands or decimals
classes:
  - {name: price, kind: state, keys: 2.000} # error: is not a whole number
subscribers:
  - {name: worker, fail: 5} # error: write a share such as 0.05 or 5%
phases:
  - name: a
    duration: 1s
    rate: 5,000 # error: could mark thousands or decimals
  - {name: b, duration: 1s, rate: 5,000} # error: a comma ends a value here
expect:
  worker: {dropped: 1.0} # error: is not a count or a share
