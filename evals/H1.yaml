title: History ends where the carrier's playback did
line: {rate: 8000, codec: mulaw, lag: 0.6}
model:
  - {to: Friday, say: Friday is free.}
  - to: hours
    speed: 6  # 9 s of speech in 1.5
    say: >-
      Our main clinic opens at nine on weekdays and closes around six. Weekends are shorter, running from ten until
      four. Parking behind the building is free for every single patient.
steps:
  - say: what are your hours
  - {wait: speech, zero: starts}
  - {at: 2.41, say: what about Friday}
expect:
  - {clear: any, after: 2.4, before: 2.5}
  - {speech: Our main clinic, count: 1, seconds: 2.4 to 2.5, text: on weekdays$}
  - {entry: Our main clinic, count: 1, interrupted: true, estimated: false, words: 8 within 1}
  - {request: Friday, pick: last, context: "^assistant: Our main clinic opens at nine on( weekdays( and)?)?$", unless_gap: unheard_context}
  - {truncation: any, count: at most 1, seconds: 2.4 within 0.1}
  - {speech: ^Friday is free.$, count: 1}
runs:
  - name: truncated at the provider
    providers: [openai, openai-legacy, xai, speko-xai]
    expect:
      - {truncation: any, count: 1}
  - providers: [cascade, qwen, gemini, gemini-vertex, speko-google]
