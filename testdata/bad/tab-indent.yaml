subscribers:
  - {name: worker}
phases:
  - name: baseline
	duration: 10s # fault: line 5 has a tab
