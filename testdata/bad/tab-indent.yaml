subscribers:
  - {name: worker}
phases:
  - name: baseline
	duration: 10s # fault: the line has a tab
