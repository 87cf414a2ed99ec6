subscribers:
  - {name: worker}
phases:
  - name: baseline
	duration: 10s # fault: indent with spaces, not tabs
