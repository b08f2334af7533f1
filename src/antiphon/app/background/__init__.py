"""What outlives a conversation: memories, notifications and background tasks."""
