title: A cough does not cost the answer
model:
  - to: explain
    say: >-
      First bring your referral letter to reception. Then a nurse takes some blood, which needs ten minutes.
      Afterwards the doctor goes through every result with you.
steps:
  - say: please explain the visit
  - {wait: speech, zero: starts}
  - {at: 3.0, noise: 0.5}
expect:
  - {sound: any, after: 3.5, before: 4.5}
  - {speech: any, count: 1, words: 26, skipped: 0, repeated: at most 4}
  - {request: any, after: 0, count: 0, unless_gap: turn_control}
  - {history: '\Auser: please explain the visit\nassistant: First bring [^\n]* with you.\Z'}
runs:
  - name: as the provider comes
  - name: with the vendor's own turn detection off
    providers: [openai, openai-legacy, qwen, xai, speko-xai]  # Gemini transcribes only what it also answers
    provider: {turn_control: core}
