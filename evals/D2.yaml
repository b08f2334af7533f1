title: A headset that vanishes is replaced, and taken back when it returns
line:
  channel: device
  devices: {Headset: 48000, Built-in: 16000}
model:
  - {to: open, say: We open at eight.}
  - {to: close, say: We close at six.}
  - {to: park, say: Park behind us.}
steps:
  - ask: when do you open
runs:
  - name: in conversation
    steps:
      - {fault: unplug, on: Headset, for: 20, zero: starts}
      - {at: 3, ask: when do you close}
      - {at: 23, ask: where do I park}
    expect:
      - {device: lost, count: 1, starts: at most 2}
      - {device: through Built-in, count: 1, starts: at most 3}
      - {device: through Headset, after: 20, count: 1, starts: at most 23}
      # Stand-in words can be read only at their own pitch, and each lasts 0.3.
      - {speech: ^We close at six.$, count: 1, seconds: 1.2 within 0.03}
      - {speech: ^Park behind us.$, count: 1, seconds: 0.9 within 0.03}
      - {request: where do I park, pick: last, context: when do you open.*when do you close}
      - {event: session.started, count: 1}
  - name: muted
    providers: cascade
    steps:
      - app: mute
      - {fault: unplug, on: Headset, for: 20, zero: starts}
      - {at: 3, say: when do you close}
      - {at: 6, app: mute, with: {muted: false}}
      - ask: where do I park
    expect:
      - {history: any, text: [when do you open.*where do I park.*Park behind, {not: close}]}
