subscribers: [{name: worker}] # fault: phases: there are none
