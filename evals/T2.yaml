title: A soft yes that the speech detector misses is still a turn
agent: {greeting: "Shall I book Monday at four?"}
provider: {streaming: true}
model:
  - {to: "^yes$", say: It is booked.}
steps:
  - {until: {event: assistant.turn.ended}, zero: starts}
expect:
  - {entry: "^yes$", role: user, count: 1}
  - {request: "^yes$", count: 1, starts: at most 1.5}
  - {speech: any, after: 0.5, count: 1, text: ^It is booked.$}
runs:
  - name: found by the vendor
    providers: speech-to-speech
    steps:
      - {at: 0.6, say: yes, lasts: 0.15, soft: true, transcript_after: 0.25}
  - name: found by the recogniser
    providers: cascade
    steps:
      - {at: 0.6, say: yes, lasts: 0.15, soft: true, transcript_after: 0.25}
    expect:
      - {transcript: "^yes$", count: 1, starts: 1.0 within 0.01}
      - {event: user.speech.started, count: 1, starts: at least 0.99}
  - name: a recorded voice, and the real detectors
    providers: cascade
    steps:
      - {at: 0.3, say: yes, audio: audio/yes.ogg, soft: true, transcript_after: 0.25}
    expect:
      - {transcript: "^yes$", count: 1, as: words}
      - {event: user.speech.started, count: 1, starts: at least words}
