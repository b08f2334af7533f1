"""The Realtime gateway: joins the protocol to a session."""
