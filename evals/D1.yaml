title: An announcement waits for a lull, and is offered again until it has been heard
line: {channel: device}
model:
  - {to: weather, say: It will be sunny and warm all day.}
  - {to: time, say: It is noon.}
steps:
  - {say: tell me what the weather will be like, zero: starts}
  - {at: 1, notify: Your report on last quarter is ready to read.}
  - until: {event: assistant.turn.started, where: {kind: announcement}}
  - wait: speech
  - {after: 0.5, ask: "what time is it?", as: cut}
  - until: {event: notification.acknowledged}
  - wait: 10
expect:
  - {speech: sunny, count: 1, words: 8, as: first}
  - {speech: any, where: {of: report}, count: 2, starts: over first.ends}
  - {speech: noon, count: 1, as: second}
  - {speech: any, where: {of: report}, pick: first, ends: cut to cut + 0.4}
  - {speech: ^Your report on last quarter is ready to read.$, count: 1, starts: second.ends to second.ends + 3, as: whole}
  - {event: notification.offered, count: 2}
  - {event: notification.acknowledged, count: 1, starts: at least whole.ends - 0.02}
  - {history: any, text: [weather.*time is it, {not: report}]}
runs:
  - name: through a loudspeaker
    line: {echo_db: -20}
  - name: on a headset
    providers: cascade
