title: A provider that is overloaded, silent or gone does not leave the caller in silence
model:
  - {to: open, say: We open at eight.}
  - {to: close, fails: true}
runs:
  - name: overloaded
    steps:
      - {ask: "when do you close?", zero: ends}
    expect:
      - {speech: sorry, pick: first, starts: under 5}
  - name: silent
    steps:
      - {fault: stall, for: 600}
      - {say: "when do you open?", zero: ends}
      - wait: speech
      - {after: 3, hang_up: true}
    expect:
      - {speech: sorry|moment, pick: first, starts: under 12}
  - name: gone, with a fallback
    provider: {fallback: true}
    steps:
      - {fault: drop, times: 1000}
      - {ask: "when do you open?", zero: ends}
    expect:
      - {event: provider.reconnected, provider: fallback}
      - {speech: any, count: 1, text: ^We open at eight.$, starts: under 5}
  - name: gone for good
    steps:
      - {fault: drop, times: 1000}
      - wait: end
    expect:
      - {speech: sorry, count: 1, as: apology}
      - {closed: any, starts: at least apology.ends}
      - {history: any, reason: provider_failed}
