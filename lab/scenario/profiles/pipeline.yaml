# One stage feeds two sinks through buffers that block. When the archive stalls, its buffer
# fills and stops the stage, so the dashboard, which has no fault, gets nothing either.
# The cure: --set archive.buffer.limit=2500
name: pipeline
description: A stalled sink stops the stage before it, and so its healthy neighbour. It fails.
classes:
  - {name: reading, kind: command, topic: raw}
  - {name: record, kind: command, from: parser, topic: parsed}
subscribers:
  - {name: parser, topics: [raw], service: 1ms, buffer: {limit: 100, on_full: block}}
  - {name: dashboard, topics: [parsed], service: 1ms, buffer: {limit: 500, on_full: block}}
  - name: archive
    role: slow
    topics: [parsed]
    service: 1ms
    buffer: {limit: 500, on_full: block}
    faults: [{at: 5s, stall: 20s}]
phases:
  - {name: load, duration: 40s, rate: 100}
