// The ways in which the page can reach the server. Each is a class with this interface:
//
//   new Connection({ onEvent(event), onState(state) })   state: "live", "resuming", "ended" or "lost"
//   await open(clientSecret)          throws an Error that tells the user what to do
//   await setMicrophone(stream)       at any time after `open`
//   send(event)                       a Realtime client event
//   transmitting                      while it is false, the microphone need not be sent
//   levels()                          { user, agent }, each from 0 to 1
//   close()

import { SocketConnection } from "./socket-connection.js";
import { WebRtcConnection } from "./webrtc-connection.js";

export const CONNECTIONS = {
  WebSocket: SocketConnection,
  WebRTC: WebRtcConnection,
};
