"""What the Sessions, Operations and Configuration pages ask for. All of it needs the server's key."""
