title: A request is understood over steady noise
model:
  - {to: open|trouble, say: We open at eight on every weekday.}
steps:
  - wait: 2
expect:
  - {entry: any, where: {role: user}, count: 1, text: ^when do you open|^Sorry.*now}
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
      - {ask: "Sorry, I am having trouble speaking right now.", audio: ../src/antiphon/audio/apology.ogg}
