subscribers:
  - {name: worker}
phases:
  - name: baseline
    duration: 10s
    rate: 100
    rate: 200 # error: is given twice, first on line 6
