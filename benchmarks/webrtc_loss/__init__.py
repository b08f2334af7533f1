"""What a lossy network costs a WebRTC call."""
