subscribers:
  - {name: worker}
phases:
  - name: baseline
	duration: 10s # error: line 5 has a tab
