title: Lost and late frames cost neither the request nor the answer
line: {channel: webrtc, loss: 0.05, jitter: 0.06}
model:
  - {to: open, say: We open at eight.}
steps:
  - repeat: 3
    steps:
      - ask: please tell me when you open
expect:
  - {entry: any, where: {role: user}, count: 3, text: ^please tell me when you open$}
  - {speech: ^We open at eight.$, count: 3}
