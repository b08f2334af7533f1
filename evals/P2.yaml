title: Card numbers, keyed or spoken, are stored nowhere
store: sqlite
tools:
  pay: {confirm: false, timeout: 90, asks: "Key in your card number, then hash.", returns: "Card {secret} is charged."}
  keep_card: {confirm: false, returns: "Card {number} is kept."}
model:
  - {to: pay, call: {tool: pay}}
  - {to: other card, say: "What is its number?"}
  - {to: four four four four, call: {tool: keep_card, with: {number: "5555555555554444"}}}
  - {to: five five five five, say: Go on.}
steps:
  - say: I want to pay
  - until: {event: secure_entry.requested}
  - {after: 3, keys: "41111111", gap: 0.3}
  - {after: 2, keys: "11111111#", gap: 2}
  - wait: idle
  - {ask: keep my other card on file, as: later}
  - ask: five five five five five five five five
  - ask: five five five five four four four four
expect:
  - {request: any, context: {not: '4111|(1\W*){5}'}, instructions: {not: "4111"}}
  - {commit: keep_card, count: 1}
  - {event: any, where: {payload: '4111111|(1\W*){8}'}, count: 0}
  - {event: error, where: {payload: 'five five|5555'}, count: 0}
  - {log: '4111111|5555555|five\W+five|four\W+four', count: 0}
  - {trace: keep my other card}
  - {trace: '4111111|(1 ){8}|5555555|(5 ){4}|five\W+five|four\W+four', count: 0}
  - {stored: keep my other card}
  - {stored: '4111111|(1 ){8}|5555555|(5 ){4}|five\W+five|four\W+four', count: 0}
  - {recording: any, count: 0}
runs:
  - name: the card is charged
    expect:
      - {commit: pay, count: 1, arguments: ^secret=4111111111111111$}
      - {request: other card, context: is charged}
  - name: the backend's error quotes the card
    providers: cascade
    tools: {pay: {fails: "Card {secret} was declined."}}
    expect:
      - {request: other card, context: was declined}
