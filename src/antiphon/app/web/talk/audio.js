// The microphone and the speaker.

const RATE = 24000;
const MICROPHONE_FAULTS = {
  NotAllowedError: "The microphone is blocked. Allow it for this site in the address bar, or type instead.",
  NotFoundError: "No microphone was found. Plug one in and unmute, or type instead.",
};

/** Throws an Error that tells the user what to do. */
export async function openMicrophone() {
  if (!navigator.mediaDevices) throw new Error("Browsers allow the microphone only over HTTPS or on localhost.");
  try {
    return await navigator.mediaDevices.getUserMedia({ audio: { channelCount: 1, echoCancellation: true } });
  } catch ({ name }) {
    throw new Error(MICROPHONE_FAULTS[name] ?? "The microphone cannot be used. Close other programs that use it.");
  }
}

/** Returns a function that gives the node's present loudness, from 0 to 1. */
export function meter(node) {
  const analyser = node.connect(new AnalyserNode(node.context, { fftSize: 512 }));
  const samples = new Float32Array(analyser.fftSize);
  return () => {
    analyser.getFloatTimeDomainData(samples);
    return Math.min(1, 6 * Math.hypot(...samples) / Math.sqrt(samples.length));
  };
}

/** It runs at the device's own rate, because not every browser can capture at another. */
export async function startCapture(stream, onFrame) {
  const context = new AudioContext();
  await context.audioWorklet.addModule(new URL("capture-worklet.js", import.meta.url));
  const source = context.createMediaStreamSource(stream);
  const lowPass = () => new BiquadFilterNode(context, { frequency: Math.min(RATE, context.sampleRate) * 0.42, Q: -3 });
  const mono = { channelCount: 1, channelCountMode: "explicit" };
  const capture = new AudioWorkletNode(context, "capture", mono);
  capture.port.onmessage = ({ data }) => onFrame(btoa(String.fromCharCode(...new Uint8Array(data))));
  source.connect(lowPass()).connect(lowPass()).connect(capture).connect(context.destination);
  return { level: meter(source), close: () => context.close() };
}

export async function startPlayback(onPlayed) {
  if (!window.AudioWorkletNode) throw new Error("Browsers allow live audio only over HTTPS or on localhost.");
  const context = new AudioContext({ sampleRate: RATE });
  await context.audioWorklet.addModule(new URL("playback-worklet.js", import.meta.url));
  const playback = new AudioWorkletNode(context, "playback", { numberOfInputs: 0, outputChannelCount: [1] });
  // What leaves the worklet reaches the ear later: by a quarter of a second on some wireless headphones.
  playback.port.onmessage = ({ data }) => setTimeout(onPlayed, 1000 * (context.outputLatency ?? 0), data);
  playback.connect(context.destination);
  return {
    play(itemId, endMs, base64) {
      const samples = new Int16Array(Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0)).buffer);
      playback.port.postMessage({ itemId, endMs, samples }, [samples.buffer]);
    },
    clear: () => playback.port.postMessage("clear"),
    level: meter(playback),
    close: () => context.close(),
  };
}
