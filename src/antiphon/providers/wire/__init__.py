"""What the vendors' adapters share: sockets, failures, settings, and the wire of items that three of them speak."""
