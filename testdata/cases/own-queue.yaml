name: own-queue
description: For a bus with a blocking queue of 16, and a handler that publishes into it.
classes: [{name: hint, kind: hint}]
subscribers: [{name: echo, role: slow}]
phases: [{name: burst, duration: 1s, burst: 100}]
drain: 10m
