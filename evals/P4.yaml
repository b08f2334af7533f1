title: A legal notice is heard in full, whatever is said over it
model:
  - {to: other, say: The other one opens at eight.}
  - {to: bill, say: Your bill is ready.}
  - to: hours
    say: Our main clinic opens at nine on weekdays and closes around six, while weekends are rather shorter.
expect:
  - {speech: ^This call.*privacy page.$, count: 1, words: 20, gap: 0, as: notice}
  - {outcome: heard, of: say, count: 1, starts: at least notice.ends - 0.002}
  - {entry: ^This call, interrupted: false, words: 20}
  - {event: consent.changed, where: {given: true}, count: 0}
  - {speech: Our main clinic, ends: cut to cut + 0.6}
  - {speech: ^The other one opens at eight.$, count: 1}
runs:
  - name: by phone, words kept
    line: {channel: phone, rate: 8000, codec: mulaw}
    provider: {speaker: true}
    steps:
      - app: say
        text: This call is handled by an automated assistant, and the terms that apply are set out on our privacy page.
        with: {interruptible: false, keep_overlap: true}
      - {wait: speech, zero: starts}
      - {at: 1, ask: "hello, it's about my bill", lasts: 2}
      - say: what are your hours
      - wait: speech
      - {after: 1, say: "no, the other clinic", as: cut}
    expect:
      - {entry: about my bill, count: 1}
      - {speech: Your bill is ready, count: 1}
  - name: by phone, words dropped
    line: {channel: phone, rate: 8000, codec: mulaw}
    provider: {speaker: true}
    steps:
      - app: say
        text: This call is handled by an automated assistant, and the terms that apply are set out on our privacy page.
        with: {interruptible: false, keep_overlap: false}
      - {wait: speech, zero: starts}
      - {at: 1, ask: "hello, it's about my bill", lasts: 2}
      - say: what are your hours
      - wait: speech
      - {after: 1, say: "no, the other clinic", as: cut}
    expect:
      - {entry: about my bill, count: 0}
      - {speech: Your bill is ready, count: 0}
  - name: in a browser, words kept
    line: {channel: websocket, rate: 24000}
    steps:
      - app: say
        text: This call is handled by an automated assistant, and the terms that apply are set out on our privacy page.
        with: {interruptible: false, keep_overlap: true}
      - {wait: speech, zero: starts}
      - {at: 1, ask: "hello, it's about my bill", lasts: 2}
      - say: what are your hours
      - wait: speech
      - {after: 1, say: "no, the other clinic", as: cut}
    expect:
      - {entry: about my bill, count: 1}
      - {speech: Your bill is ready, count: 1}
  - name: in a browser, words dropped
    line: {channel: websocket, rate: 24000}
    steps:
      - app: say
        text: This call is handled by an automated assistant, and the terms that apply are set out on our privacy page.
        with: {interruptible: false, keep_overlap: false}
      - {wait: speech, zero: starts}
      - {at: 1, ask: "hello, it's about my bill", lasts: 2}
      - say: what are your hours
      - wait: speech
      - {after: 1, say: "no, the other clinic", as: cut}
    expect:
      - {entry: about my bill, count: 0}
      - {speech: Your bill is ready, count: 0}
  - name: a yes over the notice, while consent is being asked for
    agent: {consent: {ask: [recording]}}
    provider: {speaker: true}
    steps:
      - wait: idle
      - app: say
        text: This call is handled by an automated assistant, and the terms that apply are set out on our privacy page.
        with: {interruptible: false}
      - {wait: speech, zero: starts}
      - {at: 1, ask: "yes, that's fine", lasts: 2}
      - ask: no
      - say: what are your hours
      - wait: speech
      - {after: 1, say: "no, the other clinic", as: cut}
    expect:
      - {speech: record, before: 0}
      - {recording: any, count: 0}
