title: An announcement waits for a lull, and is offered again until it has been heard
model:
  - {to: weather, say: It will be sunny all day.}
  - {to: time, say: It is noon.}
steps:
  - {say: tell me what the weather will be like, zero: starts}
  - {at: 1, app: announce, text: Your report on last quarter is ready to read., with: {private: true}}
  - until: {event: assistant.turn.started, where: {kind: announcement}}
  - wait: speech
  - {after: 0.5, ask: "what time is it?", as: cut}
  - until: {outcome: any}
expect:
  - {speech: sunny, count: 1, words: 6, as: first}
  - {speech: any, where: {of: report}, count: 2, starts: over first.ends}
  - {speech: noon, count: 1, as: second}
  - {speech: any, where: {of: report}, pick: first, ends: at most cut + 0.4}
  - {speech: ^Your report on last quarter is ready to read.$, count: 1, starts: over second.ends, as: whole}
  - {outcome: any, count: 1, text: heard, starts: at least whole.ends - 0.02}
  - {history: any, text: {not: report}}
