title: Late transcripts take their places in history
providers: speech-to-speech
provider: {turn_detector: 0.3, model: 0.05, voice: 0.05}
model:
  - {to: open, say: We open at eight sharp.}
  - {to: close, say: We close at six.}
  - {to: thank, say: You are welcome.}
steps:
  - {say: when do you open, transcript_after: 4.2, zero: ends, as: one}
  - {at: 2.5, ask: when do you close, lasts: 1.0, transcript_after: 0.3, as: two}
  - {after: 2, fault: drop}
  - {after: 2, ask: thank you, as: three}
expect:
  - {history: '\Auser: when do you open\nassistant: We open[^\n]*\nuser: when do you close\nassistant: We close', unless_gap: late_transcripts}
  - {entry: when do you open, starts: one.starts within 0.1, ends: one.ends within 0.1, unless_gap: late_transcripts}
  - {entry: when do you close, starts: two.starts within 0.1, ends: two.ends within 0.1}
  - {speech: We open, count: 1, starts: under 1.0, as: answer}
  - {entry: We open, starts: answer.starts within 0.1, ends: answer.ends within 0.1}
  - {speech: We close, count: 1, starts: under 4.2}
  - request: thank you
    pick: last
    connection: 2
    unless_gap: late_transcripts
    context: 'user: when do you open\nassistant: We open[^\n]*\nuser: when do you close\nassistant: We close'
