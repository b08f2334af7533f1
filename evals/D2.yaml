title: A headset that vanishes is replaced, and taken back when it returns
line:
  channel: device
  devices: {Headset: 48000, Built-in: 16000}
model:
  - {to: open, say: We open at eight.}
  - {to: close, say: We close at six.}
  - {to: park, say: Park behind us.}
  - {to: bring, say: Please bring your referral letter and a list of every medicine that you take.}
steps:
  - ask: when do you open
runs:
  - name: in conversation
    steps:
      - {fault: unplug, on: Headset, for: 20, zero: starts}
      - {at: 3, ask: when do you close}
      - {at: 23, ask: where do I park}
    expect:
      - {event: device.lost, count: 1, starts: at most 2}
      - {event: device.changed, where: {message: through Built-in}, count: 1, starts: at most 3}
      - {event: device.changed, where: {message: through Headset}, after: 19.9, count: 1, starts: at most 23}
      # Stand-in words can be read only at their own pitch, and each lasts 0.3.
      - {speech: ^We close at six.$, count: 1, seconds: 1.2 within 0.03}
      - {speech: ^Park behind us.$, count: 1, seconds: 0.9 within 0.03}
      - {request: where do I park, pick: last, context: when do you open.*when do you close}
      - {event: session.started, count: 1}
  - name: in the middle of an answer
    providers: cascade
    steps:
      - say: what should I bring
      - wait: speech
      - {after: 1, fault: unplug, on: Headset, for: 20, zero: starts}
    expect:
      - {speech: Please bring, count: 1, words: 14, skipped: 0, repeated: at most 1, ends: over 3}
      - {entry: Please bring, count: 1, interrupted: false}
  - name: muted
    providers: cascade
    steps:
      - mute: true
      - {fault: unplug, on: Headset, for: 20, zero: starts}
      - {at: 3, say: when do you close}
      - {at: 6, mute: false}
      - ask: where do I park
    expect:
      - {history: any, text: [when do you open.*where do I park.*Park behind, {not: close}]}
