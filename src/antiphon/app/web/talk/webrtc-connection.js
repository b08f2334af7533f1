// A call over WebRTC: Opus on a media track, and events on a data channel. The server plays the answers out.

import { meter } from "./audio.js";

const STATES = { connected: "live", disconnected: "resuming", failed: "lost" };
const CONNECT_MS = 15_000;
const UNREACHABLE = "WebRTC could not connect. The network may block UDP: choose WebSocket instead.";

export class WebRtcConnection {
  transmitting = true; // the server discards what is said between presses
  #listener;
  #peer = new RTCPeerConnection();
  #sender = this.#peer.addTransceiver("audio").sender;
  #channel = this.#peer.createDataChannel("oai-events");
  #speaker = new Audio();
  #context = new AudioContext();
  #meters = {};

  constructor(listener) {
    this.#listener = listener;
    this.#channel.onmessage = ({ data }) => listener.onEvent(JSON.parse(data));
    this.#peer.ontrack = ({ track }) => {
      this.#speaker.autoplay = true;
      this.#speaker.srcObject = new MediaStream([track]);
      this.#measure("agent", this.#speaker.srcObject);
    };
  }

  async open(secret) {
    // The offer need not wait for candidates, because the server learns our address from our own checks.
    await this.#peer.setLocalDescription();
    const response = await fetch("v1/realtime/calls?extensions=events", {
      method: "POST",
      headers: { Authorization: `Bearer ${secret}`, "Content-Type": "application/sdp" },
      body: this.#peer.localDescription.sdp,
    });
    if (!response.ok) throw new Error((await response.json()).error.message);
    const sdp = await response.text();
    if (this.#closed) return;
    await new Promise((resolve, reject) => {
      this.#channel.onopen = resolve;
      setTimeout(() => (this.#closed ? resolve() : reject(new Error(UNREACHABLE))), CONNECT_MS);
      this.#peer.setRemoteDescription({ type: "answer", sdp }).catch(reject);
    });
    this.#channel.onclose = () => this.#listener.onState("ended");
    this.#peer.onconnectionstatechange = () => {
      const state = STATES[this.#peer.connectionState];
      if (state) this.#listener.onState(state);
    };
    this.#listener.onState("live");
  }

  async setMicrophone(stream) {
    if (this.#closed) return;
    this.#measure("user", stream);
    await this.#sender.replaceTrack(stream.getAudioTracks()[0]);
  }

  send(event) {
    if (this.#channel.readyState === "open") this.#channel.send(JSON.stringify(event));
  }

  levels() {
    return { user: this.#meters.user?.() ?? 0, agent: this.#meters.agent?.() ?? 0 };
  }

  close() {
    if (this.#closed) return;
    this.#peer.close();
    this.#speaker.srcObject = null;
    this.#context.close();
  }

  get #closed() {
    return this.#peer.signalingState === "closed";
  }

  #measure(side, stream) {
    this.#meters[side] = meter(this.#context.createMediaStreamSource(stream));
  }
}
