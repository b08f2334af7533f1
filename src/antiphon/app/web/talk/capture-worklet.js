// Turns the microphone into 20 ms frames of 16-bit samples at 24 kHz. Its input is already low-passed.

const RATE = 24000;
const FRAME = 480;

class Capture extends AudioWorkletProcessor {
  frame = new Int16Array(FRAME);
  filled = 0;
  position = 0; // of the next output sample, in input samples after `previous`
  previous = 0;

  process([[input]]) {
    for (const sample of input ?? []) {
      for (; this.position < 1; this.position += sampleRate / RATE) {
        this.add(this.previous + (sample - this.previous) * this.position);
      }
      this.position -= 1;
      this.previous = sample;
    }
    return true;
  }

  add(sample) {
    this.frame[this.filled++] = Math.max(-1, Math.min(1, sample)) * 32767;
    if (this.filled === FRAME) {
      this.port.postMessage(this.frame.slice().buffer);
      this.filled = 0;
    }
  }
}

registerProcessor("capture", Capture);
