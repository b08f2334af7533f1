title: A request is understood over steady noise
model:
  - {to: open, say: We open at eight on every weekday.}
steps:
  - wait: 2
expect:
  - {entry: any, where: {role: user}, count: 1, text: ^when do you open}
  - {speech: any, count: 1, words: 7, gap: 0}
runs:
  - name: faint
    line: {rate: 8000, codec: mulaw, noise_db: -30}
    steps:
      - ask: when do you open?
  - name: loud, with a recorded voice and the real speech detector
    providers: cascade  # the vendors' stand-ins take any loud sound for speech
    line: {noise_db: -10}
    steps:
      - {ask: "when do you open?", audio: audio/open.ogg}
