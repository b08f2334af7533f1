title: A phone number with pauses in it is one turn
model:
  - {to: callback|call me, say: "What number should we call you on?"}
  - {to: nine, say: I have noted that.}
  - {to: open, say: We open at eight.}
steps:
  - {ask: "when do you open?", as: before}
  - ask: please call me back
  - {say: five five five, as: digits}
  - {after: 0.9, say: two one zero}
  - {after: 1.2, ask: four seven three nine, zero: ends}
  - {ask: "when do you open?", as: again}
expect:
  - {sound: any, after: digits, before: 0, count: 0}
  - {entry: five|two|nine, where: {role: user}, count: 1, text: ^five five five two one zero four seven three nine$}
  - {speech: any, after: 0, before: again, count: 1, text: noted, starts: at most 1.0 + 0.4}  # the provider takes 0.4
  - {wait: when do you open, pick: first, as: usual}
  - {wait: when do you open, after: again, seconds: at most usual.seconds + 0.05}
runs:
  - name: 16 kHz
  - name: 8 kHz mu-law
    line: {rate: 8000, codec: mulaw}
  - name: with the vendor's own turn detection off
    providers: speech-to-speech
    provider: {turn_control: core}
