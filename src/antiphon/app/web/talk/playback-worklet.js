// Plays chunks of an answer, and reports how far into it the sound has really got.

class Playback extends AudioWorkletProcessor {
  chunks = [];
  offset = 0; // into the first chunk

  constructor() {
    super();
    this.port.onmessage = ({ data }) => (data === "clear" ? this.clear() : this.chunks.push(data));
  }

  process(_, [[output]]) {
    for (let at = 0; at < output.length && this.chunks.length; at++) {
      const { samples } = this.chunks[0];
      output[at] = (samples[this.offset++] ?? 0) / 32768;
      if (this.offset >= samples.length) {
        this.report(this.chunks.shift());
        this.offset = 0;
      }
    }
    return true;
  }

  clear() {
    if (this.offset) this.report(this.chunks[0]);
    this.chunks = [];
    this.offset = 0;
  }

  report({ itemId, endMs, samples }) {
    const unplayedMs = (Math.max(0, samples.length - this.offset) * 1000) / sampleRate;
    this.port.postMessage({ itemId, audioMs: Math.max(0, Math.floor(endMs - unplayedMs)) });
  }
}

registerProcessor("playback", Playback);
