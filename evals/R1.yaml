title: The synthesiser stalls after one sentence of three
providers: cascade
model:
  - {say: "We open at eight. Parking is behind the clinic. Please bring your letter."}
steps:
  - {fault: voice_stalls, on: Parking}
  - say: tell me about the visit
  - {wait: speech, zero: starts}
expect:
  - {event: provider.degraded, pick: first, starts: at most 2}
runs:
  - name: with a backup
    provider: {backup_voice: true}
    expect:
      - {speech: any, count: 1, text: ^We open at eight. Parking is behind the clinic. Please bring your letter.$, repeated: 0}
      - {entry: We open, count: 1, words: 13, interrupted: false}
  - name: with none, on the phone
    expect:
      - {speech: ^We open at eight.$}
      - {speech: sorry, after: 1.2}
      - {history: any, text: ["assistant: We open at eight.$", {not: Parking|letter}]}
  - name: with none, in a browser
    line: {channel: websocket}
    expect:
      - {event: assistant.text.fallback, count: 1, words: Parking is behind the clinic. Please bring your letter.}
      - {history: any, text: ["assistant: We open at eight.$", {not: Parking|letter}]}
