subscribers: [{name: worker}] # error: phases: there are none
