title: Backchannels let an explanation go on, and stop stops it
model:
  - to: explain
    say: >-
      First bring your referral letter to reception. Then a nurse takes some blood, which needs ten minutes.
      Afterwards the doctor goes through every result with you.
  - {say: That was a needless reply.}
steps:
  - say: please explain the visit
  - {wait: speech, zero: starts}
  - {at: 2.0, say: mm-hm, lasts: 0.3}
expect:
  - {speech: any, where: {of: needless}, count: 0}
runs:
  - name: okay
    steps:
      - {at: 4.5, ask: okay, lasts: 0.3}
      - wait: 5
    expect:
      - {speech: any, count: 1, words: 26, repeated: 0, skipped: 0}
      - {speech: any, gap: under 0.8, unless_gap: turn_control}
  - name: okay, with the vendor's own turn detection off
    providers: speech-to-speech
    provider: {turn_control: core}
    steps:
      - {at: 4.5, ask: okay, lasts: 0.3}
      - wait: 5
    expect:
      - {speech: any, count: 1, words: 26, repeated: 0, skipped: 0, gap: under 0.8}
  - name: stop
    steps:
      - {at: 4.5, say: stop, lasts: 0.3}
      - wait: 10
    expect:
      - {sound: any, after: 4.4, before: 4.5}
      - {sound: any, after: 4.75, count: 0}
